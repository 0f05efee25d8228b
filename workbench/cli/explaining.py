"""The flags that say what is explained, shared by the commands for attribution and interventions."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bertology.model.errors import BertologyError

if TYPE_CHECKING:
    import pandas as pd

    from bertology.workbench.results import Result

OptionalText = Annotated[str | None, typer.Argument(metavar="[TEXT]", help="The input, unless --data gives a file.")]
Data = Annotated[
    str | None, typer.Option(help="A file or data set in place of one text: minimal pairs, texts, or the task's data.")
]
Limit = Annotated[int | None, typer.Option(min=1, help="Use a random sample of so many rows.")]
Target = Annotated[
    str | None,
    typer.Option(help="A word for the [MASK], a label, a tag, a choice or an answer. By default the model's own."),
]
Foil = Annotated[str | None, typer.Option(help="Explain why the target rather than this.")]
Choices = Annotated[list[str] | None, typer.Option("--choice", help="For a multiple-choice model; give it for each.")]
Position = Annotated[int | None, typer.Option(help="Which [MASK] or tagged word is meant, as a token position from 0.")]
Word = Annotated[str | None, typer.Option(help="The word whose tag is meant.")]
OutputHead = Annotated[
    str | None, typer.Option(help="The head to read, such as next_sentence. By default told from the model and text.")
]
Baseline = Annotated[Literal["pad", "mask", "zero"], typer.Option(help="What stands for a missing word.")]
Reference = Annotated[str | None, typer.Option(help="Set to the mean over this text file or data set, not to zero.")]


def asked(
    pair: str | None,
    choices: list[str] | None,
    target: str | None,
    foil: str | None,
    position: int | None,
    word: str | None,
    output_head: str | None,
) -> dict[str, Any]:
    """The flags as the keywords of an analysis."""
    if pair is not None and choices:
        raise BertologyError("Give --pair or --choice, not both.")
    if position is not None and word is not None:
        raise BertologyError("Give --position or --word, not both.")
    place = word if position is None else position
    return {"pair": choices or pair, "target": target, "foil": foil, "position": place, "output": output_head}


def show(
    result: "Result", format: str, outputs: Sequence[Path] | None, readable: "pd.DataFrame", keep_as: str | None = None
) -> None:
    """Print what was explained and the rows. With `keep_as`, the result is saved in the workspace too."""
    from bertology.workbench.cli.output import emit, print_frame
    from bertology.workbench.cli.saving import save_all

    if explained := getattr(result, "explained", ""):
        heading = f"Explained: {explained}. {getattr(result, 'summary', '')}".strip()
        print(heading, file=sys.stdout if format == "table" else sys.stderr)
    if keep_as is None:
        emit(result, format, outputs, readable)
    else:
        print_frame(result.frame, format, readable)
        save_all(result, outputs, keep_as)


def grid(values: Any, layers: Sequence[int], columns: Sequence[str] | None = None) -> "pd.DataFrame":
    """Layers by heads, or by the given columns, for people to read."""
    import pandas as pd

    names = columns or [f"head {number + 1}" for number in range(values.shape[1])]
    cells = [[layer, *(f"{value:z.3f}" for value in row)] for layer, row in zip(layers, values, strict=True)]
    return pd.DataFrame(cells, columns=["layer", *names])
