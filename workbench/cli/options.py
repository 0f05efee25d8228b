"""Arguments and flags that several commands share, spelled once."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A Hub name, a folder, or a run in the workspace.")]
Text = Annotated[str, typer.Argument(metavar="TEXT", help="The input. [MASK] works for every model.")]
Pair = Annotated[str | None, typer.Option(help="A second text, as segment B.")]
Format = Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="How rows are printed.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps. By default the best one present.")]
Precision = Annotated[Literal["float32", "bfloat16"], typer.Option(help="Precision of the forward pass.")]
Seed = Annotated[int, typer.Option(help="Seed of everything random.")]
Output = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        help="Also save the result (.json, .parquet), its table (.csv, .tex) or its figure "
        "(.pdf, .svg, .png, .html). May be repeated.",
    ),
]
Ablate = Annotated[str | None, typer.Option(help="Heads to switch off first, such as 8-11,7-6.")]
