"""`bertology embed`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from bertology.workbench.cli import options

commands = typer.Typer()


@commands.command()
def embed(
    model: options.Model,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Sentences that are split into words, as in a treebank.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .hdf5 file to write.")],
    layers: Annotated[
        str | None, typer.Option(help="Layers to write, such as 0,7 or 4-8; 0 is the embeddings. By default all.")
    ] = None,
    site: Annotated[
        list[str] | None, typer.Option(help="A hook site in place of the hidden states, such as 'layer.*.mlp_post'.")
    ] = None,
    pooling: Annotated[
        Literal["mean", "first", "last"], typer.Option(help="How a word's pieces become one vector.")
    ] = "mean",
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="Which column has a role, such as words=tokens.")
    ] = None,
    ablate: Annotated[str | None, typer.Option(metavar="HEADS", help="Heads to switch off, such as 8-11.")] = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Write each word's vectors in the HDF5 layout of ELMo's dumps, for other tools.

    It writes the file that -o names, with an array (layers, words, width) for each sentence. Commands that need only
    vectors, such as `probe`, take that file as their MODEL.

    \b
    $ bertology embed runs/demo runs/demo/data/test.conllu -o vectors.hdf5
    """
    from bertology.model.interventions import ablation
    from bertology.workbench.analyses.embedding import write_vectors
    from bertology.workbench.core.outside import open_model
    from bertology.workbench.data.roles import parse_columns

    written = write_vectors(
        open_model(model, device=device, precision=precision),
        options.as_paths(files),
        output,
        pooling=pooling,
        layers=layers,
        site=site or None,
        columns=parse_columns(column) if column else None,
        hooks=ablation.ablate(ablate) if ablate else None,
    )
    print(f"Saved {written}", file=sys.stderr)
