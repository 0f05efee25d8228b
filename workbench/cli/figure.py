"""`bertology figure`: attention on a text, a saved result or a recipe, as a figure for a paper."""

import dataclasses
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bertology.model.destinations import check_spares
from bertology.model.errors import BertologyError, notify
from bertology.model.storage import expand_home
from bertology.workbench.cli import figure_edits, options
from bertology.workbench.cli.output import OutputFiles

if TYPE_CHECKING:
    from bertology.model.records import Sentence
    from bertology.workbench.analyses.attention import AttentionMap
    from bertology.workbench.core.result import Result
    from bertology.workbench.figures import Description

commands = typer.Typer()
_FLAGS = {"tokens": "token-range", "control": "random-weights"}  # where they are not the options' names


def _help(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


@commands.command()
def figure(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A Hub name, a folder, or a run.")] = None,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="The input. --gold can stand for it.")] = None,
    output: Annotated[
        list[Path] | None,
        _help(
            "The figure (.pdf, .svg, .png, .html, .tikz), its numbers (.json, .csv) or the papers of its methods "
            "(.bib). May be repeated.",
            "--output",
            "-o",
        ),
    ] = None,
    head: Annotated[str | None, _help("The heads to draw, such as 8-11, or 8-11,7-6, or 8-*. By default all.")] = None,
    kind: Annotated[str | None, _help("heatmap, lines, arcs or grid; for --result, one of that result's.")] = None,
    pair: options.Pair = None,
    words: Annotated[bool, _help("Merge pieces into words.", "--words")] = False,
    view: Annotated[
        Literal["raw", "norm", "rollout", "alti", "value-zeroing"] | None,
        _help("How attention is read. By default raw. The last two are contributions, a map a layer."),
    ] = None,
    layers: Annotated[str | None, _help("For contributions: the layers, such as 1,7 or 4-8. By default all.")] = None,
    rollout: Annotated[
        bool, _help("For contributions: trace them back to the input, through all layers below.", "--rollout")
    ] = False,
    control: Annotated[
        bool, _help("For contributions: use random weights in place of MODEL's.", "--random-weights", "--control")
    ] = False,
    hide_special: Annotated[bool, _help("Leave out [CLS] and [SEP].", "--hide-special")] = False,
    renormalise: Annotated[bool, _help("Make each row sum to 1 over the keys shown.", "--renormalise")] = False,
    block: Annotated[str | None, _help("Of a pair: AB shows queries of A and keys of B. Or AA, BA, BB.")] = None,
    tokens: Annotated[
        str | None, _help("Token positions from 0, the end left out.", "--token-range", "--tokens", metavar="START:END")
    ] = None,
    average: Annotated[bool, _help("The mean of each layer's heads.", "--average")] = False,
    highlight: Annotated[
        list[str] | None, _help("For lines: a word or position whose lines stand out. May be repeated.")
    ] = None,
    gold: Annotated[str | None, _help("For arcs: a treebank whose tree is drawn below.", metavar="CONLLU")] = None,
    sentence_index: Annotated[
        int | None, _help("Draw this sentence of --gold, counted from 0, in place of TEXT.", metavar="N")
    ] = None,
    sentence: Annotated[int | None, _help("An older name of --sentence-index: 1 here is 0 there.", metavar="N")] = None,
    minus: Annotated[str | None, _help("Subtract this model's or snapshot's attention.", metavar="MODEL")] = None,
    ablate: Annotated[str | None, _help("Heads to switch off in MODEL (not in --minus), such as 8-11,7-6.")] = None,
    result: Annotated[list[Path] | None, _help("Draw a saved result. Repeat it for lettered panels.")] = None,
    recipe: Annotated[
        Path | None, _help("Draw a figure again from its NAME.recipe.json.", "--redraw", "--recipe")
    ] = None,
    setting: Annotated[
        list[str] | None, _help("An option of the kind, such as top=2 or layer=7.", "--set", metavar="NAME=VALUE")
    ] = None,
    columns: Annotated[int | None, _help("How many panels stand side by side.")] = None,
    letters: Annotated[bool, _help("Label the panels (a), (b), ...", "--letters")] = False,
    width: Annotated[
        str | None, _help("The printed width: acl-column, acl-text, neurips, icml-column, icml-text, or such as 8cm.")
    ] = None,
    height: Annotated[str | None, _help("The printed height, such as 5cm. By default what the content needs.")] = None,
    font: Annotated[Literal["serif", "sans"] | None, _help("By default serif, which is like Times.")] = None,
    font_size: Annotated[float | None, _help("In points; by default 8. Tick labels are one smaller.")] = None,
    dpi: Annotated[int | None, _help("Pixels per inch of a PNG; by default 300.")] = None,
    title: Annotated[str | None, _help("A title in place of the figure's own; '' for none.")] = None,
    note: Annotated[str | None, _help("In place of the note under the figure; '' for none.")] = None,
    x_title: Annotated[str | None, _help("The title of the x axis.")] = None,
    y_title: Annotated[str | None, _help("The title of the y axis.")] = None,
    value_title: Annotated[str | None, _help("The title of the colour bar or the value axis.")] = None,
    label_title: Annotated[str | None, _help("The title of the bars' labels.")] = None,
    name: Annotated[
        list[str] | None, _help("Rename a legend entry, label or title. May be repeated.", metavar="OLD=NEW")
    ] = None,
    colour: Annotated[
        list[str] | None,
        _help(
            "The colour of a series by name, or of each in order; or a colour map. May be repeated.",
            "--colour",
            "--color",
            metavar="[NAME=]COLOUR",
        ),
    ] = None,
    x_limits: Annotated[str | None, _help("The ends of the x axis. One may be left out.", metavar="LOW:HIGH")] = None,
    y_limits: Annotated[str | None, _help("The ends of the y axis.", metavar="LOW:HIGH")] = None,
    limits: Annotated[str | None, _help("The ends of the colour scale or the value axis.", metavar="LOW:HIGH")] = None,
    widths: Annotated[str | None, _help("The widths of the panels' columns, such as 2,1 or 5cm,3cm.")] = None,
    heights: Annotated[str | None, _help("The heights of the panels' rows.")] = None,
    maths: Annotated[bool, _help("Set $...$ as maths in the titles, names and note typed here.", "--maths")] = False,
    save_recipe: Annotated[bool, _help("Write the numbers and a recipe beside the figure.", "--save-recipe")] = False,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Draw attention, a saved result or a recipe at its printed size.

    It writes the files that -o names.

    \b
    $ bertology figure runs/demo "The cats sleep." --head 2-1 --width acl-column --save-recipe -o head.pdf
    $ bertology figure --redraw head.recipe.json --width neurips
    $ bertology figure --result runs/results/demo-upos.json -o probe.pdf
    """
    from bertology.workbench import figures

    page = _given(width=width, height=height, font=font, font_size=font_size, dpi=dpi)
    texts = _given(title=title, note=note, x_title=x_title, y_title=y_title, value_title=value_title)
    page |= figure_edits.texts(texts | _given(label_title=label_title), name or [], maths)
    page |= figure_edits.colours(colour or [])
    page |= figure_edits.limits(_given(x_limits=x_limits, y_limits=y_limits, limits=limits))
    page |= figure_edits.sizes(_given(widths=widths, heights=heights))
    style, _ = figures.Style.split(page)
    reading = _given(words=words, view=view, hide_special=hide_special, renormalise=renormalise, block=block)
    reading |= _given(tokens=tokens, average=average, layers=layers, rollout=rollout, control=control)
    running = _given(pair=pair, gold=gold, sentence_index=sentence_index, sentence=sentence, minus=minus, ablate=ablate)
    drawing = _given(kind=kind, head=head, highlight=highlight, set=setting, columns=columns, letters=letters)
    if sum(map(bool, (model, result, recipe))) != 1:
        raise BertologyError("Give one thing to draw: MODEL and TEXT, or --result FILE, or --redraw FILE.")
    saved = OutputFiles.checked(output)
    if recipe:
        _refuse(
            {**reading, **running, **drawing, **_given(save_recipe=save_recipe)}, "--redraw, which holds its figure"
        )
        targets: list[Path | None] = [*saved.paths] or [None]
        for target in targets:
            print(f"Saved {figures.redraw(expand_home(recipe), target, **page)}", file=sys.stderr)
        return
    if not output:
        raise BertologyError("Say where the figure goes, as in -o figure.pdf.")
    if len(result or ()) > 1 and (tables := [path for path in saved.paths if path not in saved.figures]):
        raise BertologyError(f"{tables[0].name} would hold the numbers of one result, but several were given.")
    beside = [
        path.with_suffix(f".{part}.json") for path in saved.figures * save_recipe for part in ("numbers", "recipe")
    ]
    check_spares([*saved.paths, *beside], [*(result or ()), *([gold] if gold else ())])

    settings = dict(map(_setting, setting or ()))
    results: list[Result]
    if model:
        if gold:
            settings["gold"], kind = _gold_sentence(gold, sentence_index, sentence, text), kind or "arcs"
            reading["words"] = True
        elif {"sentence", "sentence_index"} & running.keys() or text is None:
            raise BertologyError("Give a TEXT after MODEL, or a treebank with --gold FILE --sentence-index N.")
        if tokens:
            reading["tokens"] = _token_range(tokens)
        source = list(settings["gold"].words) if gold else text or ""
        if control:
            _refuse(_given(ablate=ablate, minus=minus), "--random-weights, which draws a model with random weights")
        reading |= _given(head=head)
        found = _attention(model, source, pair, ablate, reading, device, precision)
        if minus:
            found -= _attention(minus, source, pair, None, reading, device, precision)
        results = [found]
    else:
        from bertology.workbench.core.result import load_result

        _refuse({**reading, **running}, "--result, whose numbers are already computed")
        results = [load_result(path) for path in result or ()]
        settings |= _given(head=head)
        for notice in dict.fromkeys(notice for loaded in results for notice in loaded.notices):
            notify(notice)
    if highlight:
        labels = getattr(results[0], "queries", ())
        settings["highlight"] = [int(item) if item.isdecimal() and item not in labels else item for item in highlight]
        kind = kind or "lines"

    description = _arranged([_describe(each, kind, settings) for each in results], result or [], columns, letters)
    for path in saved.paths:
        if path in saved.figures:
            figures.export(description, path, style, recipe=save_recipe, provenance=results[0].provenance)
        else:
            results[0].save(path)
        print(f"Saved {path}", file=sys.stderr)


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value is not False}


def _refuse(flags: dict[str, Any], source: str) -> None:
    if flags:
        name = next(iter(flags))
        raise BertologyError(f"--{_FLAGS.get(name, name.replace('_', '-'))} does not go with {source}.")


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise BertologyError(f"--set takes NAME=VALUE, not {text!r}.")
    try:
        return name.replace("-", "_"), json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return name.replace("-", "_"), value


def _token_range(text: str) -> range:
    if not (match := re.fullmatch(r"(\d*):(\d+)", text)):
        raise BertologyError(f"--token-range takes START:END, such as 0:40, not {text!r}.")
    return range(int(match[1] or 0), int(match[2]))


def _gold_sentence(treebank: str, index: int | None, from_one: int | None, text: str | None) -> "Sentence":
    from bertology.workbench.data import read_conllu

    if [index, from_one, text].count(None) != 2:
        raise BertologyError("Pick the sentence of --gold either by its TEXT or with --sentence-index N.")
    sentences = read_conllu(treebank)
    number, first = (index, 0) if from_one is None else (from_one, 1)
    if number is not None:
        if not first <= number < first + len(sentences):
            raise BertologyError(f"{treebank} has sentences {first} to {first + len(sentences) - 1}, not {number}.")
        return sentences[number - first]
    wanted = "".join((text or "").split())
    for sentence in sentences:
        if "".join("".join(sentence.words).split()) == wanted:
            return sentence
    raise BertologyError(f"{treebank} has no sentence {text!r}. Pick one by number with --sentence-index N.")


def _attention(
    model: str,
    text: str | list[str],
    pair: str | None,
    ablate: str | None,
    reading: dict[str, Any],
    device: str | None,
    precision: str,
) -> "AttentionMap":
    from bertology.probes.attention.contributions import MIXING_METHODS
    from bertology.workbench.analyses import attention, interventions
    from bertology.workbench.bench import Workbench

    reading = dict(reading)
    view = reading.pop("view", "raw")
    unfit = ("head", "average") if view in MIXING_METHODS else ("layers", "rollout", "control")
    why = "which has a map for each of --layers" if view in MIXING_METHODS else "only with alti or value-zeroing"
    _refuse({name: reading[name] for name in unfit if name in reading}, f"--view {view}, {why}")
    wb, hooks = (
        Workbench.load(model, device=device, precision=precision),
        interventions.ablate(ablate) if ablate else None,
    )
    if view in MIXING_METHODS:
        return attention.contributions(wb.run(text, pair, hooks, keep=["embed.out", "layer.*.out"]), view, **reading)
    trace = wb.run(text, pair, hooks, keep=["layer.*.pattern", "layer.*.v"])
    return trace.attention_map(reading.pop("head", "") or "all", view=view, **reading)


def _describe(result: "Result", kind: str | None, settings: dict[str, Any]) -> "Description":
    try:
        return result.describe(kind, **settings)
    except TypeError as error:
        if not settings:
            raise
        reason = str(error).rpartition("() ")[2]
        raise BertologyError(f"The {kind or result.kinds[0]} figure cannot take these options: {reason}.") from error


def _arranged(parts: "list[Description]", files: list[Path], columns: int | None, letters: bool) -> "Description":
    from bertology.workbench.figures import Grid, panels

    if len(parts) > 1:
        titles = [part.title for part in parts]
        distinct = all(titles) and len(set(titles)) == len(titles)
        return panels(parts, titles=titles if distinct else [file.stem for file in files], columns=columns)
    (whole,) = parts
    if columns is None and not letters:
        return whole
    if not isinstance(whole, Grid):
        raise BertologyError("--columns and --letters arrange several panels, and this figure has one.")
    columns = whole.columns if columns is None else columns
    return dataclasses.replace(
        whole, columns=columns, lettered=letters, row_labels=(), column_labels=(), row_title="", column_title=""
    )
