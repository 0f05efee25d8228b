"""`bertology data`: the catalogue of open data sets."""

import sys
from typing import Annotated

import typer

from bertology.workbench.cli import options

commands = typer.Typer()
data = typer.Typer(no_args_is_help=True, help="List and download open data sets. Their names stand wherever files do.")
commands.add_typer(data, name="data")


@data.command("list")
def list_data(format: options.Format = "table") -> None:
    """Show each data set with its parts, licence and credit."""
    from bertology.workbench.data import data_sets

    rows = []
    for entry in data_sets().values():
        here = [entry.local(file) is not None for files in entry.parts.values() for file in files]
        absent = "to download" if entry.repository else "to get by hand"
        rows.append(
            {
                "name": entry.name,
                "description": entry.description,
                "layout": entry.layout,
                "parts": " ".join(entry.parts),
                "status": "here" if all(here) else "partly here" if any(here) else absent,
                "licence": entry.licence,
                "credit": entry.credit,
                "home": entry.home,
            }
        )
    if format == "table":
        for row in rows:
            print("{name:<13}{description} [{parts}], {status}\n{0:<13}{licence}; {credit}".format("", **row))
        return
    import pandas as pd

    from bertology.workbench.cli.output import print_frame

    print_frame(pd.DataFrame(rows), format)


@data.command()
def get(name: Annotated[str, typer.Argument(metavar="NAME", help="A data set, or one part: ud-en-ewt:dev.")]) -> None:
    """Download a data set unless it is here, and print the paths of its files."""
    from bertology.workbench.data import data_sets, fetch_data

    for path in fetch_data(name):
        print(path)
    entry = data_sets()[name.partition(":")[0]]
    print(f"Licence: {entry.licence}\nCredit: {entry.credit}\nHome: {entry.home}", file=sys.stderr)
