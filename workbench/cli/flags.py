"""A declared option as a flag, and what was typed as that option's value."""

import inspect
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

from bertology.model.interventions.ablation import ablate
from bertology.workbench.cli.options import as_paths
from bertology.workbench.core.options import Option
from bertology.workbench.core.parameters import Parameter

_METAVARS = {"whole": "N", "number": "X", "text": "TEXT", "model": "MODEL", "mapping": "NAME=NAME"}
_TYPES = {"switch": bool, "whole": int, "number": float}


def key_of(name: str, option: Option) -> str:
    """What a flag is called in Python: `--output-head` is `output_head`."""
    return re.split("[/ ]", option.flag)[0].removeprefix("--").replace("-", "_") or name


def flags_of(parameter: Parameter, roles: Sequence[str]) -> Iterator[inspect.Parameter]:
    """For Typer. A flag that is left out is None, so that the function's own default holds."""
    option, control, default = parameter.option, parameter.control, parameter.default
    kind: Any = option.typed_as or (list[str] if parameter.many else _TYPES.get(control, str))
    key, help = key_of(parameter.name, option), option.help
    help += f" The roles: {', '.join(roles)}." * (parameter.name == "columns")
    help += " May be repeated." * (parameter.many and not parameter.positional)
    if default not in (None, ()) and control != "switch":
        help += f" [default: {','.join(default) if isinstance(default, tuple) else default}]"
    if parameter.positional:
        shown = "FILE" if control == "data" else key.upper()
        info = typer.Argument(metavar=shown if parameter.required else f"[{shown}]", help=help)
    else:
        flag = option.flag or f"--{key.replace('_', '-')}"
        flag += f"/--no-{flag[2:]}" * (control == "switch" and default is True)
        metavars = {"data": "FILE", "choice": f"[{'|'.join(option.choices)}]", "hooks": "HEADS", **_METAVARS}
        metavar = "ROLE=NAME" if parameter.name == "columns" else metavars.get(control)
        info = typer.Option(*flag.split(), help=help, metavar=metavar)
    yield _keyword(key, kind, info, required=parameter.required)
    if also := option.also:
        yield _keyword(
            key_of("", also), also.typed_as, typer.Option(also.flag, help=also.help, metavar="TEXT"), required=False
        )


def _keyword(key: str, kind: Any, info: Any, *, required: bool) -> inspect.Parameter:
    annotation, default = (kind, inspect.Parameter.empty) if required else (kind | None, None)
    return inspect.Parameter(
        key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[annotation, info]
    )


def value_of(parameter: Parameter, typed: Any) -> Any:
    if parameter.option.parse:
        return parameter.option.parse(typed)
    if parameter.control == "data":
        return as_paths(typed)
    return (ablate(typed) if typed else None) if parameter.control == "hooks" else typed
