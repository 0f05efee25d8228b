"""The control for one declared option."""

from typing import Any, get_args

from bertology.app import controls
from bertology.app.advice import for_this_page
from bertology.app.calls import call
from bertology.app.messages import literal
from bertology.app.saved import find_results
from bertology.app.subject import Subject
from bertology.model import BertologyError
from bertology.workbench import Result
from bertology.workbench.core.parameters import Parameter

_WIDTH = 190


def help_of(parameter: Parameter) -> str:
    return literal(for_this_page(parameter.option.help))


def field(parameter: Parameter, label: str, name: str, default: Any, subject: Subject) -> Any:
    """The option's value, as the analysis takes it. A control that is left empty gives the declared default."""
    typed = _typed(parameter, label, name, default, subject)
    if typed is None or typed in ("", []):
        return parameter.default
    return parameter.option.parse(typed) if parameter.option.parse and typed != parameter.default else typed


def _typed(parameter: Parameter, label: str, name: str, default: Any, subject: Subject) -> Any:
    control, look = parameter.control, dict[str, Any](help=help_of(parameter), width=_WIDTH)
    if parameter.option.is_file:  # a visitor may name no path, and the owner need not
        kinds = [kind for kind in get_args(parameter.annotation) if isinstance(kind, type) and issubclass(kind, Result)]
        saved = find_results(*kinds)
        chosen = controls.select(label, name, list(saved) or [""], show=lambda one: one and saved[one].label)
        return saved[chosen].load if chosen else None
    if control == "model":
        others = subject.relatives
        other = controls.optional(label, name, list(others), "None", **look)
        return others[other].load if other else None
    if control == "hooks":
        heads = controls.text(label, name, placeholder="Such as 2-1,3-4", **look)
        return call("ablate", heads) if heads else None
    if control == "switch" and default is not None:
        return controls.toggle(label, name, default, help=look["help"])
    if control == "switch":
        answers = {"": "Automatic", "True": "Yes", "False": "No"}
        answer = controls.select(label, name, list(answers), show=answers.__getitem__, **look)
        return answer == "True" if answer else None
    if control == "choice" and not parameter.many:
        choices = [""] * (default is None) + list(parameter.option.choices)
        return controls.select(label, name, choices, default, show=lambda one: one or "Automatic", **look)
    if control in ("whole", "number") and not parameter.many:
        empty = "Automatic" if parameter.default is None else str(parameter.default)
        return controls.any_number(
            label, name, int if control == "whole" else float, default, placeholder=empty, **look
        )
    if control == "whole":
        return _whole_numbers(label, controls.text(label, name, _as_text(default, ","), placeholder="1, 10", **look))
    if parameter.many:
        empty = _as_text(parameter.default, "\n") or "One a line"
        lines = controls.text(label, name, _as_text(default, "\n"), lines=2, placeholder=empty, **look)
        return default if lines == _as_text(default, "\n") else [line for line in lines.splitlines() if line.strip()]
    look |= {"width": 2 * _WIDTH + 14} if parameter.option.is_text else {}
    text = controls.text(label, name, _as_text(default, ","), **look)
    return default if text == _as_text(default, ",") else text


def _as_text(default: Any, between: str) -> str:
    return between.join(map(str, default)) if isinstance(default, tuple | list) else str(default or "")


def _whole_numbers(label: str, text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",") if part.strip()]
    except ValueError:
        raise BertologyError(f"“{label}” takes whole numbers with commas between them, not {text!r}.") from None
