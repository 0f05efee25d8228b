"""Commands that do more than their declarations say: they choose among analyses, or have flags of their own."""

import re
import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import pandas as pd
import typer

from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.finetuning.tasks import gives_numbers
from bertology.model.hooks import Hooks
from bertology.workbench import training
from bertology.workbench.analyses import attention, attribution, behaviour, geometry, interventions, probing, tasks
from bertology.workbench.analyses.attribution.methods import ATTRIBUTION_METHODS
from bertology.workbench.analyses.interventions.replacement import REFERENCE
from bertology.workbench.bench import Workbench
from bertology.workbench.cli.declared import Invocation, command
from bertology.workbench.cli.options import as_paths
from bertology.workbench.cli.readable import short_texts
from bertology.workbench.core.declaration import declaration_of
from bertology.workbench.data.conllu import is_conllu
from bertology.workbench.data.data import Data
from bertology.workbench.data.examples import has_text
from bertology.workbench.data.minimal_pairs import ALTERNATING, is_minimal_pairs, seem_to_alternate
from bertology.workbench.data.regions import has_regions
from bertology.workbench.data.roles import parse_columns
from bertology.workbench.data.sentences import read_conllu
from bertology.workbench.data.text import first_lines, suffix
from bertology.workbench.data.texts import TEXTS

_SHOWN_MISTAKES = 30
_ABLATING = "--ablate-heads, --ablate-neurons, --ablate-layers or --ablate-dimensions"
# The flags of `heads` that only some of its tables take.
_TAKEN_BY = {
    **dict.fromkeys(("test", "every_head"), ("relations", "coreference")),
    **dict.fromkeys(("text_pairs", "max_length"), ("statistics", "clusters")),
    "clusters": ("clusters",),
}

SPELLINGS: dict[str, Callable[[], Callable[..., None]]] = {}  # by command


def _spelling(
    name: str, *functions: Callable[..., Any], without: Collection[str] = (), alone: Collection[str] = ()
) -> Callable[[Callable[..., None]], None]:
    def register(act: Callable[..., None]) -> None:
        SPELLINGS[name] = partial(command, *functions, act=act, without=without, alone=alone)

    return register


def _option(help: str, *flags: str) -> Any:
    return typer.Option(*flags, help=help)


def _count(help: str) -> Any:
    return typer.Option(help=help, metavar="N")


@_spelling("fill", behaviour.fill_mask, behaviour.predict_by_layer)
def _fill(
    call: Invocation, by_layer: Annotated[bool, _option("The same as predict-by-layer.", "--by-layer")] = False
) -> None:
    if by_layer and "in_turn" in call.flags:
        raise BertologyError("Give --by-layer or --in-turn, not both.")
    if "position" in call.flags and not by_layer:
        raise BertologyError("--position goes with --by-layer.")
    call.show(call.run(behaviour.predict_by_layer if by_layer else behaviour.fill_mask))


@_spelling("score", behaviour.score, behaviour.score_pairs, behaviour.score_regions, without=["limit"])
def _score(
    call: Invocation,
    good_column: Annotated[str | None, _option("The same as --column good=NAME. Pairs go to score-pairs.")] = None,
    bad_column: Annotated[str | None, _option("The same as --column bad=NAME.")] = None,
    text_column: Annotated[str | None, _option("The same as --column text=NAME: single sentences.")] = None,
    first: Annotated[int | None, _count("Use only the first N single sentences.")] = None,
    first_of_each: Annotated[
        int | None, _count("Use only the first N pairs of each paradigm, or items of each suite.")
    ] = None,
    limit: Annotated[int | None, _count("An older name of --first or --first-of-each, as suits the file.")] = None,
) -> None:
    flags = call.flags
    data = Data.of(
        as_paths(flags["sentences"]),
        parse_columns(flags.get("column", [])),
        text=text_column,
        good=good_column,
        bad=bad_column,
    )
    chosen, by = data.columns.keys(), set(flags.get("by", ()))
    asks_for_pairs = bool(chosen & {"good", "bad"} or by & {"phenomenon", "paradigm", "pair"})
    if text_column and asks_for_pairs and "pair_order" not in flags:
        raise BertologyError(
            "--text-column reads single sentences; --good-column, --bad-column and --by are for pairs."
        )
    function: Callable[..., Any] = behaviour.score
    if not asks_for_pairs and has_regions(data):
        function = behaviour.score_regions
    elif "pair_order" in flags or ("text" not in chosen and (asks_for_pairs or is_minimal_pairs(data))):
        function = behaviour.score_pairs
    elif not chosen and (roles := data.first_table(TEXTS)) and not has_text(roles):
        how = "For single sentences use --column text=NAME, and for pairs --column good=NAME --column bad=NAME."
        raise roles.table.missing("'text' or 'sentence', nor 'good' and 'bad'", how)
    if function is behaviour.score and first_of_each is not None:
        raise BertologyError("--first-of-each is for pairs and suites. These are single sentences, so give --first.")
    if function is not behaviour.score and first is not None:
        raise BertologyError("--first is for single sentences. For pairs and suites, give --first-of-each.")
    counts = [count for count in (first, first_of_each, limit) if count is not None]
    if len(counts) > 1:
        raise BertologyError("Give --limit or the flag that it stands for, --first or --first-of-each, not both.")
    result = call.run(function, columns=data.columns or None, limit=next(iter(counts), None))
    if function is behaviour.score and seem_to_alternate(result.sentences[:101]):
        notify(f"Each sentence was scored on its own. {ALTERNATING}")
    call.show(replace(result, provenance={**result.provenance, "files": call.flags["sentences"]}))


@_spelling(
    "heads",
    attention.head_statistics,
    attention.head_clusters,
    attention.head_relations,
    attention.head_coreference,
    alone=["every_head"],
)
def _heads(
    call: Invocation,
    table: Annotated[
        Literal["relations", "statistics", "clusters", "coreference"] | None,
        _option("By default relations for a treebank, coreference for GAP, and statistics for other text."),
    ] = None,
    every_head: Annotated[bool, _option("Print every head's accuracy.", "--every-head")] = False,
) -> None:
    """Run the analysis that `table` names, or the one that suits the data.

    $ bertology heads runs/demo runs/demo/data/test.conllu
    $ bertology heads runs/demo runs/demo/data/sentences.txt --table statistics
    """
    name = table or _table_for(Data.of(as_paths(call.flags["texts"]), split="dev"))
    for flag in [*call.flags, *["every_head"] * every_head]:
        if flag in _TAKEN_BY and name not in _TAKEN_BY[flag]:
            tables = " or ".join(_TAKEN_BY[flag])
            raise BertologyError(f"--{flag.replace('_', '-')} goes with --table {tables}, and this table is {name}.")
    result = call.run(getattr(attention, f"head_{name}"))
    call.show(result, *((result.every_head, result.every_head.drop(columns="model")) if every_head else ()))


def _table_for(data: Data) -> str:
    texts = [path for path in data.files(TEXTS)[:20] if suffix(path) not in (".xlsx", ".parquet")]
    if any(map(is_conllu, texts)):
        return "relations"
    is_gap = any("pronoun-offset" in line.lower() for path in texts for line in first_lines(path)[:1])
    return "coreference" if is_gap else "statistics"


@_spelling("attribute", attribution.attribute)
def _attribute(
    call: Invocation,
    method: Annotated[str, _option(f"{', '.join(ATTRIBUTION_METHODS)} or conductance.")] = "integrated-gradients",
) -> None:
    check_choice("attribution method", method, [*ATTRIBUTION_METHODS, "conductance"])
    if method != "conductance":
        return call.show(call.run(attribution.attribute, method=method))
    if "samples" in call.flags:
        raise BertologyError("Only shapley takes samples; conductance does not.")
    call.flags.pop("seed", None)
    call.show(call.run(attribution.conductance))


def _intervening(
    function: Callable[..., Any],
    call: Invocation,
    heads: Annotated[
        str | None, _option("Heads to ablate, such as 8-11,7-6.", "--ablate-heads", "--heads", "--ablate")
    ] = None,
    neurons: Annotated[
        str | None, _option("Neurons to ablate, as layer:neuron, such as 8:1203.", "--ablate-neurons", "--neurons")
    ] = None,
    layers: Annotated[
        str | None, _option("Layers to ablate: 8, 9-12, 8:attention or 8:mlp.", "--ablate-layers", "--layers")
    ] = None,
    dimensions: Annotated[
        str | None, _option("Hidden dimensions to ablate: 308,381 or 8:308.", "--ablate-dimensions", "--dimensions")
    ] = None,
    scale: Annotated[float | None, _option("Multiply those parts by this, in place of zero.")] = None,
    reference: Annotated[str | None, _option(REFERENCE.help)] = None,
    cut: Annotated[str | None, _option("Attention edges to cut, as query:key, or left or right.")] = None,
    cut_of: Annotated[
        str | None, _option("Cut only the context on that side of this token: [MASK] or a position.")
    ] = None,
    cut_heads: Annotated[str, _option("The heads in which to cut.")] = "all",
) -> None:
    parts: dict[str, Any] = {"heads": heads, "neurons": neurons, "layers": layers, "dimensions": dimensions}
    hooks: list[Hooks] = []
    if not (cut or any(parts.values())):
        raise BertologyError(f"Name what to change: {_ABLATING}, or --cut.")
    if not cut and (cut_of or cut_heads != "all"):
        raise BertologyError("--cut-of and --cut-heads go with --cut.")
    if scale is not None and (reference or not any(parts.values())):
        raise BertologyError(f"--scale goes with {_ABLATING}, and not with --reference.")
    if any(parts.values()) and not reference:
        hooks.append(interventions.ablate(**parts, scale=scale or 0.0))
    if cut:
        edges, side = (None, cut) if cut in ("left", "right") else (cut, None)
        of = int(cut_of) if cut_of and cut_of.isdecimal() else cut_of
        hooks.append(interventions.cut(edges, context=side, of=of, heads=cut_heads))

    def made(wb: Workbench) -> Hooks:
        return [wb.mean_ablate(reference=reference, **parts) if reference else None, *hooks]

    call.show(call.run(function, hooks=made if call.several else made(call.wb)))


for _name, _function in (("intervene", interventions.intervene), ("side-effects", interventions.side_effects)):
    _spelling(_name, _function, without=["hooks"])(partial(_intervening, _function))


@_spelling("geometry cka", geometry.cka)
def _cka(
    call: Invocation,
    snapshots: Annotated[bool, _option("An older name of the command snapshot-cka.", "--snapshots")] = False,
) -> None:
    if snapshots and call.flags.keys() & {"other", "other_layers"}:
        raise BertologyError("--snapshots compares a run with itself, so it takes no --other or --other-layers.")
    call.show(call.run(geometry.snapshot_cka if snapshots else geometry.cka))


@_spelling("geometry outliers", geometry.outlier_dimensions, alone=["top"])
def _outliers(
    call: Invocation,
    top: Annotated[int, typer.Option(min=1, help="Rows in the readable table; csv and json have all.")] = 10,
) -> None:
    result = call.run(geometry.outlier_dimensions)
    call.show(result, result.frame, result.frame.drop(columns="model").dropna(axis=1).head(top))


@_spelling("tree", geometry.decode_trees, without=["texts"])
def _tree(
    call: Invocation,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="A sentence of your own.")] = None,
    sentence: Annotated[
        int | None,
        typer.Option(
            "--sentence-index", "--sentence", min=0, metavar="N", help="Decode this sentence of --test, counted from 0."
        ),
    ] = None,
) -> None:
    given = call.arguments(declaration_of(geometry.decode_trees))
    if (text is None) == (sentence is None) or (sentence is not None and "test" not in given):
        raise BertologyError("Give either a TEXT, or --test FILE with --sentence-index N.")
    choices = [text] if sentence is None else read_conllu(given["test"], split="test", columns=given.get("columns"))
    if sentence is not None and sentence >= len(choices):
        raise BertologyError(f"No sentence {sentence}: those of {given['test']} are numbered 0 to {len(choices) - 1}.")
    (reading,) = call.run(geometry.decode_trees, texts=[choices[sentence or 0]])
    print(f"The probe's UUAS on the test sentences is {reading.provenance['uuas']:.3f}.", file=sys.stderr)
    call.show(reading)


@_spelling("probe", probing.probe, alone=["show", "figure"])
def _probe(
    call: Invocation,
    show: Annotated[
        Literal["scores", "classes", "confusion", "mistakes"],
        _option("Which table is printed. All but the scores are of the best site.", "--table", "--show"),
    ] = "scores",
    figure: Annotated[
        str | None, _option("What -o draws: curves, heads, steps, bars, mix, confusion or classes.")
    ] = None,
    save: Annotated[bool, _option("Keep the report in the workspace, where the app lists it.")] = True,
) -> None:
    check_choice("figure", figure or "auto", probing.ProbeReport.kinds)
    report = call.run(probing.probe)
    call.output.keep = re.sub(r"\W+", "-", f"{report.task}-{report.probe}") * save
    try:
        frame, readable = (None, None) if show == "scores" else _probe_tables(report, show, call.format)
    except BertologyError:  # a table that this task lacks must not lose the work
        with call.output.saving(report, figure):
            raise
    call.show(report, frame, readable, figure)


def _probe_tables(report: probing.ProbeReport, show: str, format: str) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The tidy rows, and the table for people where that is another."""
    best = report.choose()
    step = f" of step {best['step']}" * (report.rows["step"].nunique() > 1)
    print(f"At {best['site']}{step}, the site with the best {report.metric}:", file=sys.stderr)
    if show == "classes":
        return report.class_scores(), None
    if show == "confusion":
        counts = report.confusion()
        tidy = counts.melt(ignore_index=False, value_name="count").reset_index()
        return tidy, counts.rename_axis(index="gold \\ predicted", columns=None).reset_index()
    mistakes = report.mistakes()
    if format == "table" and len(mistakes) > _SHOWN_MISTAKES:
        print(f"The first {_SHOWN_MISTAKES} of {len(mistakes)}. --format csv prints all.", file=sys.stderr)
    return mistakes, short_texts(mistakes[:_SHOWN_MISTAKES].drop(columns="source"), 70)


@_spelling("finetune", training.finetune)
def _finetune(call: Invocation) -> None:
    run = call.run(training.finetune)
    print(f"Saved the model in {run.folder}", file=sys.stderr)
    call.show(run)


@_spelling("evaluate", tasks.evaluate, alone=["table"])
def _evaluate(
    call: Invocation,
    table: Annotated[
        Literal["metrics", "labels", "predictions"],
        _option("Print the metrics, the scores of each label, or each prediction beside its label."),
    ] = "metrics",
) -> None:
    result = call.run(tasks.evaluate)
    frame = {"labels": result.by_label, "predictions": result.predictions}.get(table)
    call.show(result, frame, None if frame is None else short_texts(frame))


@_spelling("predict", tasks.predict, tasks.predict_one)
def _predict(
    call: Invocation,
    data: Annotated[list[str] | None, typer.Argument(metavar="[FILE]", help="Files, folders or data sets.")] = None,
    text: Annotated[str | None, _option("One text or question, in place of files, as for predict-one.")] = None,
) -> None:
    if bool(data) == (text is not None) or ("pair" in call.flags and text is None):
        raise BertologyError("Give either files, or one input with --text and perhaps --pair.")
    if text is not None and call.flags.keys() & {"task", "text_column", "pair_column"}:
        raise BertologyError("--task, --text-column and --pair-column say how to read a file, and --text has none.")
    if data and call.output.figures and (call.wb.config.task == "span" or gives_numbers(call.wb.config)):
        call.output.refuse_figures("numbers and answers for a whole file have none")
    call.show(
        call.run(tasks.predict, data=as_paths(data or ())) if text is None else call.run(tasks.predict_one, text=text)
    )
