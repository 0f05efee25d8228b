"""Arguments and flags that several commands share, spelled once."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A Hub name, a folder, or a run in the workspace.")]
Pair = Annotated[str | None, typer.Option(help="A second text, as segment B.")]
Format = Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="How rows are printed.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps. By default the best one present.")]
Precision = Annotated[Literal["float32", "bfloat16"], typer.Option(help="Precision of the forward pass.")]
Output = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        help="Also save the result (.json, .parquet), its table (.csv, .tex) or its figure "
        "(.pdf, .svg, .png, .html). May be repeated.",
    ),
]
