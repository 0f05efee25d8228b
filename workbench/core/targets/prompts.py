"""Data as prompts: for each row, the arguments that would be given for one text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bertology.model.records import Example, Extra, MultipleChoice, Question, Sentence
from bertology.probes.records import MinimalPair
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.targets.resolve import Pair
from bertology.workbench.core.task_data import read_for
from bertology.workbench.data.data import Data, Kind
from bertology.workbench.data.minimal_pairs import is_minimal_pairs, read_minimal_pairs
from bertology.workbench.data.roles import Roles
from bertology.workbench.data.texts import lines_of, text_records

_OPTIONAL = ("pair", "target", "foil", "corrupted", "corrupted_pair")
PROMPT_ROLES = {"text": ("text", "clean", "sentence"), "clean": (), **{role: (role,) for role in _OPTIONAL}}


@dataclass(frozen=True)
class Prompt:
    text: str | Sequence[str]
    pair: Pair = None
    target: str | None = None
    foil: str | None = None
    corrupted: str | None = None
    corrupted_pair: str | None = None
    source: str = ""
    extra: Extra = field(default_factory=dict, compare=False, repr=False)


def _from_table(roles: Roles) -> Iterator[Prompt]:
    text = roles.require("clean" if "clean" in roles.chosen else "text")
    columns = {role: roles.find(role) for role in _OPTIONAL}
    for row, extra in roles.rows():
        cells = {role: row.optional(column) or None for role, column in columns.items()}
        yield Prompt(row.text(text), **cells, source=row.source, extra=extra)


def _from_record(record: object) -> Prompt | None:
    match record:
        case Question():
            return Prompt(record.question, record.context, source=record.source, extra=record.extra)
        case MultipleChoice():
            return Prompt(record.context, record.choices, source=record.source, extra=record.extra)
        case Sentence():
            return Prompt(record.words, source=record.source, extra=record.extra)
        case Example():
            return Prompt(record.text, record.pair, source=record.source or repr(record.text[:60]), extra=record.extra)
    return _from_record(Example(record)) if isinstance(record, str) else None


_PROMPTS = Kind(
    noun="prompts",
    expects="A list takes texts, dicts or minimal pairs",
    roles=PROMPT_ROLES,
    from_table=_from_table,
    from_item=_from_record,
    from_file=lambda path, chosen: lines_of(path, chosen, lambda text, source: Prompt(text, source=source)),
    suffixes=None,
)


def read_prompts(wb: LoadedModel, data: Data) -> Sequence[Prompt | MinimalPair]:
    """What the data holds is told by the model's head and the table's columns."""
    task, chosen = wb.config.task, data.columns.keys()
    roles = data.first_table(_PROMPTS) if task not in ("span", "choice") else None
    has_text = roles is not None and (roles.has("text") or "clean" in chosen) and not chosen & {"good", "bad"}
    if (
        data.pair_order
        or isinstance(data.first_item, MinimalPair)
        or not (task or has_text or (roles is None and not is_minimal_pairs(data)))
    ):
        wb.model.require("masked_word")
        return read_minimal_pairs(data)
    if not task or (roles and has_text and any(map(roles.has, ("target", "corrupted", "corrupted_pair")))):
        return text_records(data, _PROMPTS)
    return list(filter(None, map(_from_record, read_for(wb, data, labelled=False, lenient=True)[1])))
