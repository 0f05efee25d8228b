"""Multiple choice under the names that data sets give its columns."""

from bertology.workbench.data.tables import Table, key

STEMS = ("ending", "choice", "option", "answer", "sol")  # of numbered or lettered columns
LISTS = ("choices", "endings", "options")
ROLES = {"context": "passage and question", "opening": "sent2"}
SOLUTIONS = "sol1 and sol2"
_PASSAGES = ("context", "article", "passage")


def offers_choices(table: Table) -> bool:
    """`choice1` and `choice2`, `answerA` and `answerB`, or a list of them."""
    names = [*map(key, table.columns)]
    series = [{stem + end for end in ends} for stem in STEMS for ends in ("01", "12", "ab")]
    listed = (names.index(name) for name in LISTS if name in names)
    return any(both <= {*names} for both in series) or any(map(table.holds_lists, listed))


def has_blanks(table: Table) -> bool:
    return all("_" in row.optional(table.find("sentence")) for row in table.rows[:50])


def are_on_passages(table: Table) -> bool:
    return offers_choices(table) and None not in (table.find(*_PASSAGES), table.find("question"))


def with_passages(table: Table) -> Table:
    """As in RACE, Cosmos QA and Social IQa."""
    passage, question = table.require(*_PASSAGES), table.require("question")
    made = [[f"{row.optional(passage)} {row.text(question)}".lstrip()] for row in table.rows]
    return table.changed([ROLES["context"]], made, (table.columns[passage], "question"))


def piqa(table: Table) -> Table:
    """Its labels count from 0, though its choices count from 1."""
    both = table.require("sol1"), table.require("sol2")
    return table.changed([SOLUTIONS], ([list(map(row.text, both))] for row in table.rows), ("sol1", "sol2"))
