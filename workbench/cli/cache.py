"""`bertology cache`."""

from typing import Annotated, Literal

import typer

commands = typer.Typer()


@commands.command()
def cache(
    action: Annotated[Literal["show", "clear"], typer.Argument(help="clear removes every entry.")] = "show",
) -> None:
    """Show the size of the activation cache, or clear it."""
    from bertology.probes.activations.cache import cache_folder, cache_limit, cache_size, clear_cache

    if action == "clear":
        print(f"Freed {_size(clear_cache())} in {cache_folder()}")
    else:
        print(f"{_size(cache_size())} of at most {_size(cache_limit())} in {cache_folder()}")


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
