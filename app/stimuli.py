"""A table that is typed, or pasted from a spreadsheet."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from bertology.app import controls
from bertology.model import BertologyError
from bertology.model.errors import notify, show_notices
from bertology.model.storage import write_text
from bertology.workbench.core.targets.prompts import PROMPT_ROLES
from bertology.workbench.data.examples import KNOWN_NAMES
from bertology.workbench.data.tables import read_table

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
    """Read as a file would be, so that whatever is pasted from one gives that file's rows."""
    if not (first := text.strip().partition("\n")[0]):
        return []
    if first.startswith("|"):  # Markdown's frame, and the rule under its header
        text = re.sub(r"(?m)^[-:| ]+$|^ *\| *| *\| *$", "", text)
    if "|" in first and "\t" not in first:  # typed by hand, with spaces to please the eye
        text = re.sub(r" *\| *", "\t", text)
    with TemporaryDirectory() as folder:
        path, remarks = write_text(Path(folder, "table.csv"), text), list[str]()
        try:
            with show_notices(remarks.append):
                table = read_table(path, [*KNOWN_NAMES, *PROMPT_ROLES, *re.split(r"\s*[\t,;|]\s*", first)])
        except BertologyError as error:
            raise BertologyError(str(error).replace(str(path), "Table")) from None
    for remark in remarks:
        notify(remark.replace(str(path), "Table"))
    if len({*table.columns}) < len(table.columns):
        raise BertologyError(f"Each column needs a name of its own, and the table has {', '.join(table.columns)}.")
    return [{name: row.optional(at) for at, name in enumerate(table.columns)} for row in table.rows]
