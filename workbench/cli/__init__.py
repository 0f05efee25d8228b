"""The `bertology` command. Its modules import heavy libraries inside commands, so that `--help` is instant."""

from bertology.workbench.cli.main import main

__all__ = ["main"]
