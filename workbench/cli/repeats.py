"""A flag that takes one value keeps the last that is typed. That must not happen in silence."""

from collections import Counter
from typing import Any

from typer import Typer
from typer.core import TyperCommand

from bertology.model.errors import notify


def watch_for_repeats(cli: Typer) -> None:
    for command in cli.registered_commands:
        command.cls = _Command
    for group in cli.registered_groups:
        assert group.typer_instance is not None
        watch_for_repeats(group.typer_instance)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, typed = self.make_parser(ctx).parse_args(list(args))
        for flag, count in Counter(typed).items():
            if count > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                last = values[str(flag.name)]
                notify(
                    f"{' or '.join(flag.opts)} was given {count} times and takes one value, so only {last!r} counts."
                )
        return super().parse_args(ctx, args)
