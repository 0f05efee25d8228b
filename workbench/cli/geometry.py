"""`bertology geometry ...`, `bertology tree` and `bertology amnesic`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bertology.model.errors import BertologyError
from bertology.workbench.cli.loading import ablation, load
from bertology.workbench.cli.options import Ablate, Device, Format, Model, Output, Precision, Seed
from bertology.workbench.cli.output import emit, print_frame
from bertology.workbench.cli.saving import save_all

commands = typer.Typer()
geometry = typer.Typer(no_args_is_help=True, help="Compare layers, and measure how word vectors lie in their space.")
commands.add_typer(geometry, name="geometry")

_DATA_HELP = "Text, a table, a treebank, or a data set such as ud-en-ewt:dev."
Data = Annotated[list[str], typer.Argument(metavar="FILE...", help=_DATA_HELP)]
Layers = Annotated[str | None, typer.Option(help="Such as 0,7 or 4-8. By default all; 0 is the embeddings.")]
Pooling = Annotated[Literal["mean", "first", "last"], typer.Option(help="How a word's pieces become one vector.")]
MaxWords = Annotated[int, typer.Option(min=0, help="Sample sentences up to this many words; 0 uses all.")]
TextColumn = Annotated[str | None, typer.Option(help="The column of a table that holds the text.")]
Train = Annotated[list[str], typer.Option(metavar="FILE", help="Labelled words to fit on. May be repeated.")]


def _paths(data: list[str]) -> list[Path]:
    return [Path(name) for name in data]


@geometry.command()
def cka(
    model: Model,
    data: Data,
    other: Annotated[str | None, typer.Option(metavar="MODEL", help="Compare with this model's layers.")] = None,
    snapshots: Annotated[bool, typer.Option("--snapshots", help="Compare each snapshot of the run with it.")] = False,
    layers: Layers = None,
    other_layers: Annotated[str | None, typer.Option(help="The layers of --other. By default all.")] = None,
    pooling: Pooling = "mean",
    debiased: Annotated[bool, typer.Option(help="The estimator that gives 0 for unrelated vectors.")] = True,
    max_words: MaxWords = 10_000,
    text_column: TextColumn = None,
    ablate: Ablate = None,
    seed: Seed = 0,
    device: Device = None,
    precision: Precision = "float32",
    format: Format = "table",
    output: Output = None,
) -> None:
    """How alike two layers are, within a model, between models, or over training."""
    from bertology.workbench.geometry import cka, snapshot_cka

    if snapshots and (other or other_layers):
        raise BertologyError("--snapshots compares a run with itself, so it takes no --other or --other-layers.")
    wb = load(model, device, precision)
    options: dict[str, Any] = {"layers": layers, "pooling": pooling, "debiased": debiased, "seed": seed}
    options |= {"max_words": max_words or None, "text_column": text_column, "hooks": ablation(ablate)}
    if snapshots:
        result: Any = snapshot_cka(wb, _paths(data), **options)
    else:
        result = cka(wb, _paths(data), other, other_layers=other_layers, **options)
    rows, columns = ("step", "layer") if snapshots else ("layer", "other_layer")
    matrix = result.frame.pivot(index=rows, columns=columns, values="cka")
    print_frame(result.frame, format, matrix.rename_axis(columns=None).reset_index())
    save_all(result, output, "cka")


@geometry.command()
def anisotropy(
    model: Model,
    data: Data,
    layers: Layers = None,
    pooling: Pooling = "mean",
    min_contexts: Annotated[int, typer.Option(help="Sentences that a word needs for its self-similarity.")] = 5,
    max_words: MaxWords = 10_000,
    text_column: TextColumn = None,
    ablate: Ablate = None,
    seed: Seed = 0,
    device: Device = None,
    precision: Precision = "float32",
    format: Format = "table",
    output: Output = None,
) -> None:
    """The mean cosine of any two words, and of a word with itself in other sentences."""
    from bertology.workbench.geometry import anisotropy

    result = anisotropy(
        load(model, device, precision),
        _paths(data),
        layers=layers,
        pooling=pooling,
        min_contexts=min_contexts,
        max_words=max_words or None,
        seed=seed,
        text_column=text_column,
        hooks=ablation(ablate),
    )
    emit(result, format, output, result.frame.drop(columns="model"))


@geometry.command()
def outliers(
    model: Model,
    data: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE...]", help="Text to measure activations on.")
    ] = None,
    threshold: Annotated[float, typer.Option(help="In standard deviations.")] = 3.0,
    top: Annotated[int, typer.Option(min=1, help="Rows in the readable table; csv and json have all.")] = 10,
    max_words: MaxWords = 10_000,
    text_column: TextColumn = None,
    ablate: Ablate = None,
    seed: Seed = 0,
    device: Device = None,
    precision: Precision = "float32",
    format: Format = "table",
    output: Output = None,
) -> None:
    """The hidden dimensions that stand far from the rest."""
    from bertology.workbench.geometry import outlier_dimensions

    result = outlier_dimensions(
        load(model, device, precision),
        _paths(data) if data else None,
        threshold=threshold,
        max_words=max_words or None,
        seed=seed,
        text_column=text_column,
        hooks=ablation(ablate),
    )
    emit(result, format, output, result.frame.drop(columns="model").dropna(axis=1).head(top))


@geometry.command()
def senses(
    model: Model,
    word: Annotated[str, typer.Argument(metavar="WORD", help="A word or phrase, matched in any case.")],
    data: Data,
    layers: Annotated[str | None, typer.Option(help="By default all. A figure shows the last of them.")] = None,
    method: Annotated[Literal["pca", "tsne"], typer.Option(help="How vectors are put on the plane.")] = "pca",
    labels: Annotated[str | None, typer.Option(help="A treebank column to colour by, such as upos.")] = None,
    pooling: Pooling = "mean",
    max_occurrences: Annotated[int, typer.Option(help="More than this are sampled.")] = 500,
    text_column: TextColumn = None,
    ablate: Ablate = None,
    seed: Seed = 0,
    device: Device = None,
    precision: Precision = "float32",
    format: Format = "table",
    output: Output = None,
) -> None:
    """One word's occurrences in two dimensions. In `-o FILE.html`, each point shows its sentence."""
    from bertology.workbench.geometry import project_word

    result = project_word(
        load(model, device, precision),
        word,
        _paths(data),
        layers=layers,
        method=method,
        labels=labels,
        pooling=pooling,
        max_occurrences=max_occurrences,
        seed=seed,
        text_column=text_column,
        hooks=ablation(ablate),
    )
    last = result.frame.query(f"layer == {result.layers[-1]}").sort_values("x")
    emit(result, format, output, last.drop(columns=["model", "occurrence"]).dropna(axis=1))


@commands.command()
def tree(
    model: Model,
    train: Train,
    layer: Annotated[int, typer.Option(help="The layer to read the tree from.")],
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="A sentence of your own.")] = None,
    test: Annotated[str | None, typer.Option(metavar="FILE", help="By default a fifth of --train.")] = None,
    sentence: Annotated[int | None, typer.Option(min=0, help="Decode this sentence of --test, from 0.")] = None,
    rank: Annotated[int, typer.Option(help="Of the probe.")] = 128,
    ablate: Ablate = None,
    seed: Seed = 0,
    device: Device = None,
    precision: Precision = "float32",
    format: Format = "table",
    output: Output = None,
) -> None:
    """The tree that a structural probe decodes from a sentence, beside the gold one if there is one."""
    from bertology.workbench.data import read_conllu
    from bertology.workbench.probing import probe

    if (text is None) == (sentence is None) or (sentence is not None and test is None):
        raise BertologyError("Give either a TEXT, or --test FILE with --sentence N.")
    choices = read_conllu(test, split="test") if test and sentence is not None else [text or ""]
    if sentence is not None and sentence >= len(choices):
        raise BertologyError(f"No sentence {sentence}: those of {test} are numbered 0 to {len(choices) - 1}.")
    wb, hooks = load(model, device, precision), ablation(ablate)
    options: dict[str, Any] = {"layers": [layer], "rank": rank, "seed": seed, "seeds": 1, "controls": "none"}
    report = probe(wb, "distance", probe="structural", train=train, test=test, hooks=hooks, **options)
    print(f"The probe's UUAS on the test sentences is {report.choose()['score']:.3f}.", file=sys.stderr)
    emit(report.apply(wb, choices[sentence or 0], hooks=hooks), format, output)


@commands.command()
def amnesic(
    model: Model,
    task: Annotated[str, typer.Option(help="What to erase: a column such as upos, a feature, bio or depth.")],
    train: Train,
    test: Annotated[list[str] | None, typer.Option(metavar="FILE", help="By default a fifth of --train.")] = None,
    layers: Layers = None,
    max_predictions: Annotated[int, typer.Option(help="How many of the model's predictions are scored.")] = 3000,
    masked_words: Annotated[int, typer.Option(help="Masked words to fit the eraser of [MASK] on.")] = 20_000,
    ablate: Ablate = None,
    seed: Seed = 0,
    device: Device = None,
    precision: Precision = "float32",
    format: Format = "table",
    output: Output = None,
) -> None:
    """Erase a property with LEACE, and measure what the model's own predictions lose."""
    from bertology.workbench.geometry import amnesic

    result = amnesic(
        load(model, device, precision),
        task,
        train=train,
        test=test or None,
        layers=layers,
        max_predictions=max_predictions,
        masked_words=masked_words,
        seed=seed,
        hooks=ablation(ablate),
    )
    table = result.summary.astype({"rank": int})
    hidden = ["mlm_loss", "agreement", "majority_accuracy"]
    print_frame(result.frame, format, table.drop(columns=hidden, errors="ignore"))
    if format == "table" and "majority_accuracy" in table:
        majority = table["majority_accuracy"][0]
        print(f"The commonest label alone scores {majority:.4f}. --format csv prints every metric.", file=sys.stderr)
    save_all(result, output, "amnesic")
