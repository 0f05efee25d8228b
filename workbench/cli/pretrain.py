"""`bertology pretrain`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bertology.model.destinations import check_spares
from bertology.model.errors import BertologyError
from bertology.workbench.cli import options

commands = typer.Typer()


@commands.command()
def pretrain(
    corpus: Annotated[list[str], typer.Argument(metavar="CORPUS", help="Files or folders of text.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run's folder, which is itself a MODEL.")],
    size: Annotated[
        str | None, typer.Option(help="Layers and width, such as 4L/256H, or tiny to large. [default: 2L/128H]")
    ] = None,
    vocab_size: Annotated[
        int | None, typer.Option(help="The most pieces in the vocabulary that is trained. [default: 30000]")
    ] = None,
    vocab: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this vocab.txt, in place of training a vocabulary.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Train this encoder further, in place of a new model.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Train for this many steps.")] = None,
    tokens: Annotated[int | None, typer.Option(help="Train on this many tokens.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Train for this many minutes. [default: 3]")] = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            help="The settings to start from: fast, grammar, original, further or a TOML file. The other defaults here "
            "are those of fast. [default: fast; with --base, further]"
        ),
    ] = None,
    next_sentence: Annotated[
        bool | None, typer.Option(help="Train next-sentence prediction too. [default: on, or as --base]")
    ] = None,
    mask_rate: Annotated[float | None, typer.Option(help="Share of the tokens to predict. [default: 0.15]")] = None,
    whole_word: Annotated[bool | None, typer.Option(help="Mask all pieces of a word together.")] = None,
    positions: Annotated[
        Literal["learned", "sinusoidal"] | None,
        typer.Option(help="The kind of position embeddings. [default: learned]"),
    ] = None,
    cased: Annotated[bool | None, typer.Option("--cased/--uncased", help="Keep capitals and accents.")] = None,
    causal: Annotated[bool | None, typer.Option(help="Attend left to right only, as a control.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="AdamW's peak learning rate.")] = None,
    batch_tokens: Annotated[int | None, typer.Option(help="Tokens in each step, over all processes.")] = None,
    accumulate: Annotated[
        int | None, typer.Option(help="Compute each step in this many parts, to save memory.")
    ] = None,
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"] | None,
        typer.Option(help="bfloat16 is mixed precision; auto takes it where the hardware has it."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any other setting, as in lengths=16,64. May be repeated."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Seed of the weights, batches and masks. [default: 0]")] = None,
    save_every: Annotated[int | None, typer.Option(help="Steps between saves. [default: two minutes' worth]")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in DIR, if there is one.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run or model in DIR.")] = False,
    text_column: Annotated[str | None, typer.Option(help="The same as --column text=NAME.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="Which column or field has the role text, or pair.")
    ] = None,
    device: options.Device = None,
    format: options.Format = "table",
    output: options.Output = None,
) -> None:
    """Train a vocabulary and a BERT on your own text.

    It writes the model, its snapshots and its log to --out, and prints its loss and accuracy on held-out text. Give at
    most one budget: --steps, --tokens or --minutes.

    \b
    $ bertology pretrain runs/demo/data/sentences.txt --out runs/small --size 2L/64H --vocab-size 200 --steps 5
    """
    from bertology.model.training.parallel import is_first_process
    from bertology.model.training.recipe import check_setting
    from bertology.workbench import training
    from bertology.workbench.cli.output import outputs, print_frame
    from bertology.workbench.data.roles import parse_columns

    flags = {
        "size": size, "vocab_size": vocab_size, "steps": steps, "tokens": tokens, "minutes": minutes,
        "next_sentence": next_sentence, "mask_rate": mask_rate, "whole_word": whole_word, "positions": positions,
        "cased": cased, "causal": causal, "learning_rate": learning_rate, "batch_tokens": batch_tokens,
        "accumulate": accumulate, "precision": precision, "seed": seed,
    }  # fmt: skip
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    for name, value in map(_parse, settings or ()):
        check_setting(name)
        if name in given:
            raise BertologyError(f"The setting {name} is given twice.")
        given[name] = value
    sources = options.as_paths(corpus)
    with outputs(output, out) as saved:
        check_spares(saved.paths, corpus)
        result = training.pretrain(
            sources, out=out, recipe=recipe, vocab=vocab, base=base, text_column=text_column,
            columns=parse_columns(column or []), save_every=save_every, resume=resume, overwrite=overwrite,
            device=device, **given,
        )  # fmt: skip
    if is_first_process():
        shown = [
            f"{value:.4f}" if name.endswith(("loss", "accuracy")) else f"{value:,.0f}"
            for name, value in result.metrics.items()
        ]
        with saved.saving(result):
            print_frame(result.frame, format, result.frame.assign(value=shown))


def _parse(assignment: str) -> tuple[str, Any]:
    """The value is read as TOML, where a list needs no brackets and text no quotes."""
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not (equals and text):
        raise BertologyError(f"--set takes NAME=VALUE, not {assignment!r}.")
    try:
        values = tomllib.loads(f"values = [{text}]")["values"]
    except tomllib.TOMLDecodeError:
        values = [text]
    return name.replace("-", "_"), values[0] if len(values) == 1 else values
