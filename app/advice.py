"""The library's messages name flags and arguments. On a page they name its controls instead.

Advice for which the page has no control is left out. What a message states is kept, and so is whatever it quotes.
"""

import re
from collections.abc import Mapping, Sequence

import streamlit as st

from bertology.workbench.analyses import list_analyses

COLUMN_PICKERS = "Columns and first rows"

_QUOTED = r"""'(?:[^'\\]|\\.)*'(?!\w)|"[^"]*"|“[^”]*”"""
_VALUE = rf"{_QUOTED}|\{{[^}}]*\}}|\[[^\]]*\]|-?\w*"
_AFTER_A_FLAG = r"\w+=\w+|[A-Z_]{2,}|\d[\d:]*|all|skip|mean|structural|float32|bad-first"
_PART = re.compile(
    rf"(?<![^\s(])(?:--(?P<flag>[a-z][a-z-]+)(?:=(?P<joined>{_VALUE})| (?P<after>{_AFTER_A_FLAG})\b)?"
    rf"|(?P<keyword>[a-z_]+)=(?P<value>{_VALUE})"
    rf"|`(?P<code>[^`]+)`|(?P<call>(?:lambda wb: )?wb\.\w+\([^)]*\))"
    rf"|(?P<bare>max_words|max_occurrences|no_answer|label_map)(?![\w/]|\.\w)|{_QUOTED})"
)
_ANALYSES = frozenset(list_analyses())
# While a message is taken apart, these stand round the number of a part. No message has them.
_KEPT, _MISSING, _END = "\0", "\1", "\2"


def begin() -> None:
    st.session_state["_offered"] = {}


def offer(label: str, *options: str) -> None:
    """Note that the page has a control, which sets the option of its name and these others."""
    st.session_state["_offered"] |= dict.fromkeys(map(_key, (label, *options)), label)


def offer_together(labels: Sequence[str], option: str) -> None:
    """For an option that takes several controls."""
    st.session_state["_offered"][_key(option)] = "” and “".join(labels)


def for_this_page(message: str) -> str:
    return reworded(message, st.session_state["_offered"])


def reworded(message: str, controls: Mapping[str, str]) -> str:
    """`controls` has the label for each option that can be set."""
    parts: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        named = _as_control(match, controls)
        parts.append(match[0].removeprefix("--") if named is None else named)
        return f"{_MISSING if named is None else _KEPT}{parts.index(parts[-1])}{_END}"

    bare = _PART.sub(set_aside, re.sub(f"[{_KEPT}-{_END}]", "", message))
    bare = re.sub(rf" \([^()]*{_MISSING}[^()]*\)", "", bare)
    bare = re.sub(r"\b([Aa]) hook\b", r"\1n intervention", bare).replace(" hooks", " interventions")
    first, *others = re.split(r"(?<=[.?]) +", bare)
    bare = " ".join([first, *(sentence for sentence in others if _MISSING not in sentence)])
    whole = re.sub(rf"[{_KEPT}{_MISSING}](\d+){_END}", lambda match: parts[int(match[1])], bare)
    # A flag and its Python spelling are now the same words.
    return re.sub(r"(“[^”]+”(?: = [^\s,)]*[^\s,.)])?)(?:(?: or |, )\1| \(\1\))+", r"\1", whole)


def _as_control(match: re.Match[str], controls: Mapping[str, str]) -> str | None:
    name = match["flag"] or match["keyword"] or match["code"] or match["call"] or match["bare"]
    if name is None:
        return match[0]
    value = (match["joined"] or match["after"] or match["value"] or "").strip("'\"")
    if name in ("column", "columns") and (role := re.match(r'\{?"?(\w+)\W+(\w+)', value)):
        name, value = COLUMN_PICKERS if role[1] == "ROLE" else f"{role[1]} column", role[2]
    if (label := controls.get(_key(name))) is None:
        return name if match["code"] in _ANALYSES else None
    return f"“{label}”" + f" = {value}" * bool(re.fullmatch(r"-?[a-z0-9][\w-]*", value))


def _key(name: str) -> str:
    return re.sub(r"[ _-]", "_", name.lower())
