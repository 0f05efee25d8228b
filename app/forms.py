"""The form of an analysis, made from its declaration. An option that is added there appears here by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_origin

import streamlit as st

from bertology.app import advice, controls, fields, state
from bertology.app.calls import Call, call
from bertology.app.files import pick_data, workspace_files
from bertology.app.preview import Given, columns_in, pick_columns, show_reading
from bertology.app.readers import named_reader, reader_for
from bertology.app.subject import Subject
from bertology.workbench.core.declaration import ANALYSES, Declaration
from bertology.workbench.core.options import DataOption
from bertology.workbench.core.parameters import Parameter

_SET_ELSEWHERE = {"hooks", "columns", "cache", "device"}
# Where an analysis takes one text or a file, these go with the text, and those with the file.
_OF_ONE_TEXT = {"text", "clean", "corrupted", "pair", "corrupted_pair", "target", "foil", "similar_to", "position"}
_OF_A_FILE = {"data", "template", "corrupted_template", "limit", "pair_order"}
_LABELS = {
    "train": "Fit on",
    "test": "Score on",
    "dev": "Score on",
    "limit": "Most examples",
    "pair": "Second text",
    "by": "Split by",
    "C": "C",
    "control_hooks": "Control heads",
    "other_hooks": "Heads off in the other",
}


def offered_analyses() -> dict[str, Declaration]:
    """All that give one result. Trees, which come one a sentence, are under Probes."""
    return {name: one for name, one in ANALYSES.items() if get_origin(one.signature.return_annotation) is not list}


def takes_one_text_or_a_file(declared: Declaration) -> bool:
    return "data" in declared.parameters and not declared.parameters["data"].required


@dataclass(frozen=True)
class Form:
    """Its values are in the address as `KEY-OPTION`, and that of the main data as `KEY-data`."""

    declared: Declaration
    key: str
    suggested: Sequence[str] = ()  # as for `pick_data`
    layouts: Sequence[str] | None = None
    fixed: Mapping[str, Any] = field(default_factory=dict)  # options for which the page has controls of its own
    front: Mapping[str, Any] = field(default_factory=dict)  # those that are always in sight, with the page's defaults
    names: Mapping[str, str] = field(default_factory=dict)  # other names in the address
    one_text: bool = False

    def show(self, subject: Subject) -> dict[str, Any] | None:
        """The options that differ from their defaults, or None while one that is needed is empty."""
        shown = [parameter for parameter in self.declared.parameters.values() if self._has_control(parameter)]
        for parameter in shown:
            advice.offer(self._label(parameter), parameter.name, *parameter.option.flag.replace("--", "").split())
        with_roles = [one for one in self.declared.parameters.values() if has_roles(one)]
        files = [one for one in shown if one in with_roles]
        values = dict(self.fixed)
        for column, parameter in zip(st.columns(len(files)) if files else (), files, strict=True):
            with column:
                values[parameter.name] = self._pick(parameter, values.get(with_roles[0].name))
            if parameter is with_roles[0]:  # it may change without a click, as when the task suggests another file
                state.observe(f"{self.key}-data", values[parameter.name])
        given = [(one, values[one.name]) for one in with_roles if values.get(one.name)]

        reading, columns = st.container(), columns_in(given[0][1] if given else None)
        others = [one for one in shown if one not in files]
        first = [one for one in others if one.required or one.name in self.front or self._is_typed(one)]
        if first:
            values |= self._fields(first, subject, columns)
        if rest := [one for one in others if one not in first]:
            with st.expander("More options", expanded=any(state.get(self._name(one)) for one in rest)):
                values |= self._fields(rest, subject, columns)

        needed = [one for one in shown if one.required or (one.name == "data" and not self.one_text)]
        if given and all(values.get(one.name) is not None for one in needed if one.control != "data"):
            with reading:
                values["columns"] = self._show_reading(given, values, subject) or None
        if any(values.get(one.name) is None for one in needed):
            return None
        return {name: value for name, value in values.items() if value != self.declared.parameters[name].default}

    def _has_control(self, parameter: Parameter) -> bool:
        unused = (_OF_A_FILE if self.one_text else _OF_ONE_TEXT) if takes_one_text_or_a_file(self.declared) else ()
        return not (parameter.option.role or parameter.name in (*_SET_ELSEWHERE, *self.fixed, *unused))

    def _is_typed(self, parameter: Parameter) -> bool:
        return self.one_text and parameter.name in _OF_ONE_TEXT - {"similar_to", "position", "corrupted_pair"}

    def _name(self, parameter: Parameter) -> str:
        main = next((one for one in self.declared.parameters.values() if one.control == "data"), None)
        return self.names.get(parameter.name) or f"{self.key}-{'data' if parameter is main else parameter.name}"

    def _label(self, parameter: Parameter) -> str:
        return _LABELS.get(parameter.name) or parameter.name.replace("_", " ").capitalize()

    def _pick(self, parameter: Parameter, main: Given | None = None) -> str | None:
        is_main = main is None and has_roles(parameter) and parameter.name not in ("test", "dev")
        return pick_data(
            self._label(parameter),
            self._name(parameter),
            self.suggested if is_main else _siblings(main, parameter.name),
            layouts=self.layouts,
            blank=None if parameter.required or parameter.name == "data" else "Not given",
            help=fields.help_of(parameter),
        )

    def _texts(self, parameter: Parameter) -> str | Call | None:
        """Data that the analysis' own `columns` is not about."""
        chosen = self._pick(parameter)
        columns = pick_columns(self._name(parameter), chosen, named_reader("texts"), {}) if chosen else {}
        return call("read_texts", chosen, columns=columns) if columns else chosen

    def _fields(self, parameters: list[Parameter], subject: Subject, columns: list[str]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        with st.container(horizontal=True, vertical_alignment="bottom"):
            for one in parameters:
                label, name, default = self._label(one), self._name(one), self.front.get(one.name, one.default)
                if one.control == "data":
                    with st.container(width=394):
                        values[one.name] = self._texts(one)
                elif one.name == "by" and one.default is None and columns:
                    chosen = controls.several(label, name, columns, default or (), help=fields.help_of(one), width=240)
                    values[one.name] = chosen or None
                else:
                    values[one.name] = fields.field(one, label, name, default, subject)
        return values

    def _show_reading(
        self, given: list[tuple[Parameter, Given]], values: dict[str, Any], subject: Subject
    ) -> dict[str, str]:
        reader = reader_for(self.declared, values, subject)
        settings = {name: values.get(name) for name, one in self.declared.parameters.items() if one.option.of_data}
        (parameter, first), *others = given
        columns = pick_columns(self._name(parameter), first, reader, settings)
        for _, other in others:
            show_reading(other, reader, columns, settings)
        return columns


def has_roles(parameter: Parameter) -> bool:
    return isinstance(parameter.option, DataOption) and bool(parameter.option.roles)


def _siblings(main: Given | None, part: str) -> list[str]:
    """Only the training file's own sibling is suggested: another corpus's would be a silent mismatch."""
    if not isinstance(main, str) or part not in ("test", "dev") or "train" not in (path := Path(main)).name:
        return []
    sibling = path.with_name(path.name.replace("train", part))
    return [name for name, file in workspace_files().items() if Path(file) == sibling]
