"""Gathers the commands, and turns a user's mistake into one plain message and exit status 2."""

import importlib
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from bertology.model.errors import BertologyError, show_notices
from bertology.model.progress import Listener, show_progress
from bertology.workbench.cli.terminal import TerminalProgress

# Each module holds a `commands` Typer. The order is that of `--help`.
_MODULES = "demo app pretrain finetune probe geometry experiment heads behaviour attribute intervene figure data"


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"bertology {version('bertology')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A workbench for finding out what BERT learns. Start with `bertology demo`."""


def build() -> typer.Typer:
    cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    cli.callback()(_root)
    for name in _MODULES.split():
        cli.add_typer(importlib.import_module(f"bertology.workbench.cli.{name}").commands)
    return cli


def main(arguments: Sequence[str] | None = None, *, progress: Listener | None = None) -> None:
    try:
        with TerminalProgress() as terminal, show_progress(progress or terminal.update), show_notices(terminal.notice):
            build()(args=arguments, prog_name="bertology")
    except (BertologyError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
