"""A table that is typed, or pasted from a spreadsheet."""

from bertology.app import controls
from bertology.model import BertologyError

EXAMPLE = """text | target | foil | distractor
The keys [MASK] here. | are | is | none
The key [MASK] here. | is | are | none
The dogs [MASK] old. | are | is | none
The dog [MASK] old. | is | are | none
The keys to the cabinet [MASK] here. | are | is | other number
The key to the cabinets [MASK] here. | is | are | other number
The dogs near the table [MASK] old. | are | is | other number
The dog near the tables [MASK] old. | is | are | other number"""


def typed_table(name: str, default: str = "") -> list[dict[str, str]] | None:
    hint = "The first line names the columns. Part the cells with | or with tabs, as a spreadsheet pastes them."
    return rows_of(controls.text("Table", name, default, lines=9, help=hint, placeholder=hint)) or None


def rows_of(text: str) -> list[dict[str, str]]:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    mark = "\t" if lines and "\t" in lines[0][1] else "|"
    table = [(number, [cell.strip() for cell in line.split(mark)]) for number, line in lines]
    header = table[0][1] if table else []
    if not all(header) or len({*header}) < len(header):
        raise BertologyError(f"The first line must give each column a name of its own, and has {header}.")
    for number, cells in table:
        if len(cells) != len(header):
            raise BertologyError(f"Line {number} of the table has {len(cells)} cells, and the first has {len(header)}.")
    return [dict(zip(header, cells, strict=True)) for _, cells in table[1:]]
