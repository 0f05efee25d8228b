"""Which column of a table has which role. A guess is certain, or reported, or refused."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from bertology.model.errors import BertologyError, notify
from bertology.model.records import Extra
from bertology.workbench.data.tables import Row, Table, as_cell, key

_SAMPLE = 50  # rows, from which a column is judged to hold text


class Roles:
    """`usual` has the names by which each role is recognised, and `chosen` what the user said.

    Columns that end up with no role travel with their rows, as do those in `kept`. `ignored` is a pattern for the
    columns that a public layout is known to have besides. `unlabelled` is the label that the user says means none.
    """

    def __init__(
        self,
        table: Table,
        usual: Mapping[str, Sequence[str]],
        chosen: Mapping[str, str],
        kept: Collection[str] = (),
        ignored: str = "(?!)",
        unlabelled: str | int | None = None,
    ) -> None:
        self.table, self.chosen, self._unlabelled = table, chosen, unlabelled
        self.labels: set[int] = set()  # columns without a role that label words
        self.slots: set[int] = set()  # columns that a template reads, which travel with their rows all the same
        self._usual, self._kept = usual, set(map(key, kept))
        self._ignored = {at for at, name in enumerate(table.columns) if re.fullmatch(ignored, name)}
        self._taken: dict[int, str] = {}

    def has(self, role: str) -> bool:
        return role in self.chosen or self.table.find(*self._usual[role]) is not None

    def find(self, role: str) -> int | None:
        if role in self.chosen:
            return self.take(role, self.table.choose(self.chosen[role]))
        spoken_for = {*self._taken, *(self.table.find(name) for name in self.chosen.values())}
        named = dict.fromkeys(map(self.table.find, self._usual[role]))
        found = [column for column in named if column is not None and column not in spoken_for]
        if rivals := [column for column in found[1:] if column not in self._ignored]:
            taken, other = self.table.columns[found[0]], self.table.columns[rivals[0]]
            notify(f"{self.table.source}: {taken!r} was taken as the {role} column, not {other!r}.")
        return self.take(role, found[0]) if found else None

    def require(self, role: str, hint: str = "") -> int:
        if (column := self.find(role)) is None:
            how = f"Say which columns have which role, by name or by number: {flag(role)}. {hint}"
            raise self.table.missing(repr(self._usual[role][0]), how)
        return column

    def find_label(self, role: str = "label", *, required: bool = False) -> int | None:
        """Rows that are marked as having no label leave the table. None if no row has one."""
        column, table = self.require(role) if required else self.find(role), self.table
        if column is None:
            return None
        if table.holds_lists(column):
            self._settle_missing_lists(column)
            return column
        name, cells = table.columns[column], [_as_whole(row.optional(column)) for row in table.rows]
        marks = {"", "-1"} if name in table.class_names else set()
        marks |= set() if self._unlabelled is None else {"", _as_whole(str(self._unlabelled))}
        if {*cells} <= (marks if required else marks | {"", "-1"}):  # the Hub's test files have -1 throughout
            if required:
                raise BertologyError(f"{table.source}: the column {name!r} holds no labels. Only `predict` needs none.")
            notify(f"{table.source}: the column {name!r} holds no labels.")
            return None
        if bare := [row for row, cell in zip(table.rows, cells, strict=True) if cell in marks]:
            notify(f"{len(bare)} of {len(cells)} rows have no label and were left out, the first at {bare[0].source}.")
            self.table = replace(
                table, rows=[row for row, cell in zip(table.rows, cells, strict=True) if cell not in marks]
            )
        elif required and not marks and (mark := _doubtful_mark({*cells})):
            notify(
                f"{table.source}: {mark} was read as a label, in {cells.count(mark)} of {len(cells)} rows. Data sets "
                f"also use it for no label. --unlabelled={mark} (unlabelled={mark!r}) leaves those rows out, and "
                "--unlabelled='' confirms that it is a label."
            )
        return column

    def _settle_missing_lists(self, column: int) -> None:
        """`[]` says that no class applies. An empty cell may say that too, or that nobody looked."""
        rows = self.table.rows
        if not (bare := [row for row in rows if as_cell(row.cells[column]) == ""]):
            return
        found = f"{len(bare)} of {len(rows)} rows have nothing in place of a list, the first at {bare[0].source}."
        if self._unlabelled is None:
            notify(f"{found} No class applies to them. If they are unlabelled, --unlabelled='' leaves them out.")
        else:
            notify(f"{found} They were left out.")
            self.table = replace(self.table, rows=[row for row in rows if as_cell(row.cells[column]) != ""])

    def take(self, role: str, column: int) -> int:
        """Give a column its role, as a layout without a header does by place."""
        if (other := self._taken.setdefault(column, role)) != role:
            raise BertologyError(f"{self.table.source}: one column was chosen for two roles, {other} and {role}.")
        return column

    def rows(self, *also: int | None) -> Iterator[tuple[Row, Extra]]:
        """Each row with its other columns, and those in `also`. Call it once every role has been looked for."""
        self.note_unread()
        others: dict[str, int] = {}
        for at, name in enumerate(self.table.columns):
            role = self._taken.get(at)
            if role is None and key(name) in map(key, self.chosen):  # the role of this name went to another column
                others[f"{name} (unused)"] = at
            elif (
                at in (*also, *self.slots)
                or (key(name) in self._kept and key(name) != key(role or ""))
                or not (role or at in self._ignored)
            ):
                others[name if name and name not in others else f"{name} {at + 1}".strip()] = at
        return ((row, {name: row.value(at) for name, at in others.items()}) for row in self.table.rows)

    @property
    def taken(self) -> dict[str, str]:
        """The column of each role."""
        places = {role: at for at, role in self._taken.items()}
        named = {role: self._named(places[role]) for role in (*self._usual, *places) if role in places}
        several = {"labels": self.labels, "slots": self.slots - {*self._taken}}
        return named | {name: " and ".join(map(self._named, sorted(some))) for name, some in several.items() if some}

    @property
    def unread(self) -> list[str]:
        read = {*self._taken, *self.labels, *self.slots}
        return [self._named(at) for at in range(len(self.table.columns)) if at not in read]

    def _named(self, column: int) -> str:
        name = self.table.columns[column]
        return name if name and self.table.has_header else f"column {column + 1}"

    def note_unread(self) -> None:
        free = (at for at in range(len(self.table.columns)) if at not in {*self._taken, *self._ignored, *self.slots})
        unread = [self.table.columns[at] for at in free if self._holds_text(at)]
        if listed := ", ".join(repr(name) for name in unread if key(name) not in self._kept):
            notify(
                f"Of the table's columns of text, the model does not read {listed}. "
                f"To give one a role ({', '.join(self._usual)}), use {flag('ROLE')}."
            )

    def _holds_text(self, column: int) -> bool:
        """Phrases that differ from row to row, or long ones. The name of a condition is neither."""
        cells = [cell for row in self.table.rows[:_SAMPLE] if isinstance(cell := row.cells[column], str) and cell]
        # A script without spaces has about two characters a word.
        words = [len(cell.split()) + len(re.findall("[\u0e00-\u0eff\u3040-\u9fff]", cell)) // 2 for cell in cells]
        phrases = 2 * sum(count > 2 for count in words) > len(cells)
        return phrases and (2 * len(set(cells)) > len(cells) or sum(words) > 6 * len(cells))


def _as_whole(label: str) -> str:
    """A spreadsheet or pandas writes -1 as -1.0."""
    return re.sub(r"(?<=[0-9])[.,]0+$", "", label.strip().replace("−", "-"))


def _doubtful_mark(labels: set[str]) -> str | None:
    """-1 beside 1 alone, or beside other negative numbers, is a class. So is - beside +."""
    if {label for label in labels if label.startswith("-")} == {"-1"} and labels not in ({"-1", "1"}, {"-1", "+1"}):
        return "-1"
    return "-" if "-" in labels and "+" not in labels else None


def flag(role: str) -> str:
    return f'columns={{"{role}": NAME}} or --column {role}=NAME'


def parse_columns(given: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for entry in given:
        role, _, name = (part.strip() for part in entry.partition("="))
        if not (role and name) or columns.setdefault(role, name) != name:
            raise BertologyError(f"--column takes ROLE=NAME, once for a role, not {entry!r}.")
    return columns
