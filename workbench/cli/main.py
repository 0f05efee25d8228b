"""Gathers the commands, and turns a user's mistake into one plain message and exit status 2."""

import gc
import importlib
import re
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from bertology.model.errors import BertologyError, show_notices
from bertology.model.progress import show_progress
from bertology.workbench.analyses import list_analyses
from bertology.workbench.cli.log import printed_log
from bertology.workbench.cli.repeats import watch_for_repeats
from bertology.workbench.cli.streams import tolerant_streams
from bertology.workbench.cli.terminal import TerminalProgress

# Each of these modules holds a `commands` Typer. All other commands are made from declarations.
_MODULES = ("demo", "app", "pretrain", "embed", "experiment", "figure", "data", "cache")
_NOT_ANALYSES = {
    "finetune": "Train a copy of a model on a task, and score it.",
    "heads": "Find what each attention head does over a corpus, by whichever head-* command suits the data.",
}
_GROUPS = {"geometry": "Compare layers, and measure how word vectors lie in their space."}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"bertology {version('bertology')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A workbench for finding out what BERT learns. Start with `bertology demo`."""


def build(arguments: Sequence[str] | None = None) -> typer.Typer:
    """A declared command needs torch for its flags, so with `arguments`, only the one that they name gets any."""
    cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    cli.callback()(_root)
    groups = {
        "": typer.Typer(),
        **{name: typer.Typer(no_args_is_help=True, help=help) for name, help in _GROUPS.items()},
    }
    listed = {found.command: (name, found.summary) for name, found in list_analyses().items()}
    for path, (name, summary) in ({name: ("", help) for name, help in _NOT_ANALYSES.items()} | listed).items():
        group, _, word = path.rpartition(" ")
        is_wanted = arguments is None or list(arguments[: 1 + bool(group)]) == path.split()
        command = _declared(path, name) if is_wanted else lambda: None
        groups[group].command(word, help=summary, epilog=_examples(path, command))(command)
    modules = [importlib.import_module(f"bertology.workbench.cli.{name}").commands for name in _MODULES]
    for commands in (*modules[:3], groups.pop(""), *modules[3:]):
        cli.add_typer(commands)
    for name, commands in groups.items():
        cli.add_typer(commands, name=name)
    watch_for_repeats(cli)
    return cli


def _declared(path: str, name: str) -> Callable[..., None]:
    from bertology.workbench.cli.declared import command
    from bertology.workbench.cli.spellings import SPELLINGS
    from bertology.workbench.core.declaration import ANALYSES

    return SPELLINGS[path]() if path in SPELLINGS else command(ANALYSES[name].call)


def _examples(path: str, command: Callable[..., None]) -> str:
    """Each run of `$` lines in its functions' docstrings that ends with this command."""
    runs = re.findall(rf"(?:^ *\$ .*\n)*^ *\$ bertology {path} .*", command.__doc__ or "", re.M)
    lines = [line.strip() for run in runs for line in run.splitlines()]
    return "\n".join(["\b", *lines]) if lines else ""  # the mark keeps them from being wrapped


def _for_this_process() -> typer.Typer:
    """What the imports make is no garbage. Searching it, meanwhile and at the exit, would take most of a second."""
    gc.disable()
    try:
        return build(sys.argv[1:])
    finally:
        gc.freeze()
        gc.enable()


def main(arguments: Sequence[str] | None = None) -> None:
    with tolerant_streams(), printed_log():
        try:
            with TerminalProgress() as bars, show_progress(bars.update), show_notices(bars.notice):
                (_for_this_process() if arguments is None else build(arguments))(args=arguments, prog_name="bertology")
        except (BertologyError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
