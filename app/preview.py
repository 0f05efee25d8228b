"""How a table or file is read: in a line, with its notices, its first records, and a picker for each role."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from bertology.app import advice, controls, state
from bertology.app.cache import cached
from bertology.app.files import is_upload
from bertology.app.messages import failure, literal, notice, quietly
from bertology.app.readers import Reader
from bertology.model.errors import BertologyError, collect_notices
from bertology.model.storage import expand_home
from bertology.workbench.data import MAX_UPLOAD_BYTES, Data
from bertology.workbench.data.accounts import collect_accounts
from bertology.workbench.data.showing import as_row, columns_of

Given = str | list[dict[str, str]]  # a file, a folder or a data set; or rows that were typed

_SHOWN = 5


@dataclass(frozen=True)
class Preview:
    accounts: list[str]
    remarks: list[str]
    rows: pd.DataFrame
    error: str | None = None


def columns_in(given: Given | None) -> list[str]:
    def find() -> list[str]:
        with suppress(BertologyError):  # the reader says why
            return columns_of(_data(given, {}))
        return []

    with quietly():
        return cached(("columns", repr(given)), _files(given), find) if _is_at_hand(given) else []


def pick_columns(name: str, given: Given, reader: Reader, settings: Mapping[str, Any]) -> dict[str, str]:
    """The roles that the user has chosen for the data whose picker is `name`. `settings` are those of `Data`."""
    pickers = {role: f"{name}-column-{role}" for role in reader.roles}
    chosen = {role: state.get(picker) for role, picker in pickers.items() if state.get(picker)}
    found, above = _preview(given, reader, chosen, settings), st.container()
    is_new = not isinstance(given, str) or is_upload(given)
    advice.offer(advice.COLUMN_PICKERS)
    with st.expander(advice.COLUMN_PICKERS, expanded=bool(is_new or chosen or found.remarks or found.error)):
        columns = columns_in(given)
        labels = {one: f"column {one}" if one.isdecimal() else one for one in columns}
        with st.container(horizontal=True):
            for role, picker in pickers.items():
                guess = "" if role in chosen else _column_with(role, found, columns)
                options = {"": f"{guess} (found)" if guess else "Automatic"} | labels
                label = f"{role.replace('_', ' ').capitalize()} column"
                controls.select_or_type(label, picker, options, width=170)
        if len(found.rows):
            st.dataframe(found.rows, hide_index=True, placeholder="")
    with above:
        _say(found)
    return chosen


def show_reading(given: Given, reader: Reader, columns: Mapping[str, str], settings: Mapping[str, Any]) -> None:
    """For a second file, which takes the roles of the first."""
    _say(_preview(given, reader, columns, settings))


def _say(found: Preview) -> None:
    for line in found.accounts:
        st.caption(literal(line))
    for remark in found.remarks:
        notice(remark)
    if found.error:
        failure(found.error)


def _preview(given: Given, reader: Reader, columns: Mapping[str, str], settings: Mapping[str, Any]) -> Preview:
    def read() -> Preview:
        with collect_notices() as remarks, collect_accounts(quietly=True) as accounts:
            try:
                records = list(reader.read(_data(given, columns).choosing(**settings)))
            except BertologyError as error:
                return Preview(accounts, remarks, pd.DataFrame(), str(error))
        rows = [{name: str(cell) for name, cell in _cells(record).items()} for record in records[:_SHOWN]]
        return Preview(accounts, remarks, pd.DataFrame(rows))

    if not _is_at_hand(given):
        return Preview(["How this is read will stand beside the result."], [], pd.DataFrame())
    with quietly():
        return cached(("preview", reader.name, repr([given, columns, settings])), _files(given), read)


def _cells(record: Any) -> dict[str, object]:
    return {name: cell for name, cell in as_row(record).items() if name not in ("source", "fillings")}


def _column_with(role: str, found: Preview, columns: list[str]) -> str:
    said = " ".join(found.accounts)
    return next((one for one in columns if re.search(rf"[;,] {role} = (column )?{re.escape(one)}[,;.]", said)), "")


def _is_at_hand(given: Given | None) -> bool:
    """A data set may have to be downloaded, and a folder or a large file takes long."""
    with suppress(OSError, ValueError):
        if isinstance(given, str):
            return (path := expand_home(given)).is_file() and path.stat().st_size <= MAX_UPLOAD_BYTES
    return isinstance(given, list)


def _data(given: Any, columns: Mapping[str, str]) -> Data:
    return Data.of(Path(given) if isinstance(given, str) else given, columns)


def _files(given: Given | None) -> list[str]:
    return [given] if isinstance(given, str) else []
