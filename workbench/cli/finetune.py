"""`bertology finetune`, `evaluate` and `predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bertology.workbench.cli import options

if TYPE_CHECKING:
    import pandas as pd

commands = typer.Typer()

_TASKS = (
    "classes or number (a table of texts or pairs); tags, ner or upos (CoNLL-U or BIO columns); squad; swag; "
    "or GLUE's cola, sst2, mrpc, stsb, qqp, mnli, qnli, rte, wnli."
)
Data = Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders or names of data sets.")]
KnownTask = Annotated[str | None, typer.Option("--task", help=f"By default the model's own. {_TASKS}")]
TextColumn = Annotated[str | None, typer.Option(help="A table's column of texts, by name or by number from 1.")]
PairColumn = Annotated[str | None, typer.Option(help="A table's column of second texts.")]
LabelColumn = Annotated[
    str | None, typer.Option(help="A table's column of labels. For tags: upos, xpos, deprel, bio or a feature.")
]
MaxLength = Annotated[int | None, typer.Option(help="Tokens of one input. Longer texts are cut or read in windows.")]
Overlap = Annotated[int | None, typer.Option(help="Tokens that a passage's windows share: 128, or half of each.")]
MaxAnswerLength = Annotated[int | None, typer.Option(help="Tokens of the longest answer; 30 by default.")]
NoAnswer = Annotated[
    bool | None,
    typer.Option(
        "--no-answer/--always-answer",
        help="Whether the model may decline to answer. By default, if its training or the data has such questions.",
    ),
]


@commands.command()
def finetune(
    model: options.Model,
    task: Annotated[str, typer.Option(help=_TASKS)],
    train: Annotated[list[str], typer.Option(metavar="FILE", help="A file, folder or data set. May be repeated.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of the new model.")],
    dev: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Data to score on. By default a seeded tenth of --train.")
    ] = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    epochs: Annotated[int, typer.Option(help="Passes over the training data.")] = 3,
    batch_size: Annotated[int, typer.Option(help="Examples, or windows, a step.")] = 32,
    learning_rate: Annotated[float | None, typer.Option(help="The peak. By default 3e-5 × 768 / hidden size.")] = None,
    warmup: Annotated[float, typer.Option(help="Share of the steps over which the learning rate rises.")] = 0.1,
    weight_decay: Annotated[float, typer.Option(help="Of AdamW.")] = 0.01,
    dropout: Annotated[float | None, typer.Option(help="By default the model's own.")] = None,
    freeze: Annotated[
        int | None, typer.Option(metavar="N", help="Keep layers 0 to N as they are; layer 0 is the embeddings.")
    ] = None,
    max_length: MaxLength = None,
    overlap: Overlap = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    precision: Annotated[
        Literal["float32", "bfloat16"], typer.Option(help="Of the training passes. Weights stay in float32.")
    ] = "float32",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier fine-tuned model in DIR.")] = False,
    format: options.Format = "table",
    output: options.Output = None,
) -> None:
    """Train a model on a task, and score it."""
    from bertology.workbench import finetuning
    from bertology.workbench.cli.output import emit

    run = finetuning.finetune(
        model,
        task=task,
        train=train,
        dev=dev or None,
        out=out,
        text_column=text_column,
        pair_column=pair_column,
        label_column=label_column,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        warmup=warmup,
        weight_decay=weight_decay,
        dropout=dropout,
        freeze=freeze,
        max_length=max_length,
        overlap=overlap,
        seed=seed,
        device=device,
        precision=precision,
        overwrite=overwrite,
    )
    typer.echo(f"Saved the model in {run.folder}", err=True)
    emit(run, format, output, _whole_counts(run.frame))


@commands.command()
def evaluate(
    model: options.Model,
    data: Data,
    task: KnownTask = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    label_map: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODEL_LABEL=DATA_LABEL",
            help="What a label or entity type of the model is called in the data, as in PER=person,MISC=O.",
        ),
    ] = None,
    max_length: MaxLength = None,
    overlap: Overlap = None,
    max_answer_length: MaxAnswerLength = None,
    no_answer: NoAnswer = None,
    table: Annotated[
        Literal["metrics", "labels", "predictions"],
        typer.Option(help="Print the metrics, the scores of each label, or each prediction beside its label."),
    ] = "metrics",
    ablate: options.Ablate = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
    format: options.Format = "table",
    output: options.Output = None,
) -> None:
    """Score a fine-tuned model on labelled data."""
    from bertology.workbench import finetuning
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.cli.output import emit, print_frame

    mapping = _parse_label_map(label_map or [])
    result = finetuning.evaluate(
        load(model, device, precision),
        data,
        task=task,
        text_column=text_column,
        pair_column=pair_column,
        label_column=label_column,
        label_map=mapping or None,
        max_length=max_length,
        overlap=overlap,
        max_answer_length=max_answer_length,
        no_answer=no_answer,
        hooks=ablation(ablate),
    )
    if table == "metrics":
        emit(result, format, output, _whole_counts(result.frame))
        return
    frame = result.by_label if table == "labels" else result.predictions
    print_frame(frame, format, _short_texts(frame))
    for path in output or ():
        typer.echo(f"Saved {result.save(path)}", err=True)


@commands.command()
def predict(
    model: options.Model,
    data: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Files, folders or names of data sets.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="One text or question, in place of files.")] = None,
    pair: Annotated[
        list[str] | None, typer.Option(help="With --text: a second text, the passage, or (repeated) the choices.")
    ] = None,
    task: KnownTask = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    max_length: MaxLength = None,
    overlap: Overlap = None,
    max_answer_length: MaxAnswerLength = None,
    no_answer: NoAnswer = None,
    ablate: options.Ablate = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
    format: options.Format = "table",
    output: options.Output = None,
) -> None:
    """Print a fine-tuned model's predictions."""
    from bertology.model.errors import BertologyError
    from bertology.workbench import finetuning
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.cli.output import emit

    if bool(data) == (text is not None) or (pair and text is None):
        raise BertologyError("Give either files, or one input with --text and perhaps --pair.")
    if text is not None and (task or text_column or pair_column):
        raise BertologyError("--task, --text-column and --pair-column say how to read a file, and --text has none.")
    wb, hooks = load(model, device, precision), ablation(ablate)
    if text is not None:
        result = finetuning.predict_one(
            wb,
            text,
            pair[0] if pair and len(pair) == 1 else pair or None,
            max_length=max_length,
            overlap=overlap,
            max_answer_length=max_answer_length,
            no_answer=no_answer,
            hooks=hooks,
        )
    else:
        result = finetuning.predict(
            wb,
            data or [],
            task=task,
            text_column=text_column,
            pair_column=pair_column,
            max_length=max_length,
            overlap=overlap,
            max_answer_length=max_answer_length,
            no_answer=no_answer,
            hooks=hooks,
        )
    emit(result, format, output, _short_texts(result.frame))


def _parse_label_map(given: list[str]) -> dict[str, str]:
    from bertology.model.errors import BertologyError

    mapping: dict[str, str] = {}
    # With one "=", a comma is part of a label.
    for entry in (entry for flag in given for entry in (flag.split(",") if flag.count("=") > 1 else [flag])):
        label, _, name = (part.strip() for part in entry.partition("="))
        if not (label and name) or mapping.setdefault(label, name) != name:
            raise BertologyError(f"--label-map takes MODEL_LABEL=DATA_LABEL, once for a label, not {entry!r}.")
    return mapping


def _whole_counts(frame: "pd.DataFrame") -> "pd.DataFrame":
    readable = frame.astype(object)
    counts = frame["metric"].str.endswith(("examples", "steps"))
    readable.loc[counts, "value"] = [f"{count:,.0f}" for count in frame.loc[counts, "value"]]
    return readable


def _short_texts(frame: "pd.DataFrame") -> "pd.DataFrame":
    """For a terminal: the inputs shortened, and only the probability of what was predicted."""
    readable = frame[[name for name in frame.columns if not name.startswith("probability_")]].copy()
    for name in {"text", "pair", "question", "choice"} & set(frame.columns):
        readable[name] = [cell if len(cell) <= 48 else f"{cell[:47]}…" for cell in frame[name]]
    return readable
