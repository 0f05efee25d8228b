"""A table for a paper: its cells are final, and it is written as booktabs, Markdown or CSV."""

import html
import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd

from bertology.model.errors import check_choice
from bertology.model.storage import PathLike, expand_home, write_text
from bertology.workbench.figures import latex
from bertology.workbench.figures.tables import tabular, to_csv

Labels = tuple[str, ...]
BOLD_NOTE = "The best is in bold."


@dataclass(frozen=True)
class Entry:
    """Numbers as they are printed."""

    value: str
    spread: tuple[str, ...] = ()  # a standard deviation, or the two ends of an interval
    bold: bool = False
    marks: str = ""

    def text(self, bold: str = "{}", mark: str = "*") -> str:
        spread = " ± {}" if len(self.spread) == 1 else " [{}, {}]" if self.spread else ""
        value = bold.format(self.value) if self.bold else self.value
        return value + spread.format(*self.spread) + mark * len(self.marks)

    def latex(self) -> str:
        spread = r" \pm {}" if len(self.spread) == 1 else r"\;[{}, {}]" if self.spread else ""
        value = rf"\mathbf{{{self.value}}}" if self.bold else self.value
        return f"${value}{spread.format(*self.spread)}{f'^{{{self.marks}}}' if self.marks else ''}$"


@dataclass(frozen=True, kw_only=True, repr=False)
class PaperTable:
    """A table for a paper, as `Study.table` makes it. Its cells are already rounded, set in bold and marked.

    >>> table = load_result("runs/results/demo-study.json").table(columns="condition", percent=True)
    >>> table.save("conditions.tex")
    """

    row_titles: Labels  # the headings of the columns on the left, which label the rows
    rows: tuple[Labels, ...]  # each row's labels, one for each of `row_titles`
    columns: tuple[Labels, ...]  # each column's labels, from the top header down
    entries: tuple[tuple[Entry | None, ...], ...]  # (rows, columns): the cells, with None for an empty one
    note: str = ""  # what the cells, the bold type and the marks mean, for the caption

    @property
    def frame(self) -> pd.DataFrame:
        """The cells as text."""
        return pd.DataFrame(self._lines(), columns=self._header)

    def to_latex(self) -> str:
        """A `tabular` for the booktabs package, with the note as a comment."""
        left, lines = len(self.row_titles), []
        for level in range(len(self.columns[0]) - 1):
            cells, rules, start = [""] * left, "", left + 1
            for labels, run in groupby(self.columns, lambda column, end=level + 1: column[:end]):  # type: ignore[misc]
                width = len(list(run))
                cells.append(rf"\multicolumn{{{width}}}{{c}}{{{latex.escape(labels[-1])}}}")
                rules, start = rules + rf"\cmidrule(lr){{{start}-{start + width - 1}}}", start + width
            lines += [" & ".join(cells) + r" \\", rules]
        lines.append(" & ".join(map(latex.escape, [*self.row_titles, *(one[-1] for one in self.columns)])) + r" \\")
        body = []
        for before, row, entries in zip(((), *self.rows), self.rows, self.entries, strict=False):
            labels = ("" if row[: at + 1] == before[: at + 1] else label for at, label in enumerate(row))
            body.append([*map(latex.escape, labels), *(one.latex() if one else "--" for one in entries)])
        texts = [*self.row_titles, *(label for labels in (*self.rows, *self.columns) for label in labels)]
        comment = "".join(f"% {line}\n" for line in self.note.splitlines())
        return comment + tabular("l" * left + "c" * len(self.columns), lines, body, texts)

    def to_markdown(self) -> str:
        """A Markdown table, with the note under it."""
        left = len(self.row_titles)
        body = [[*map(_literal, line[:left]), *line[left:]] for line in self._lines("**{}**", r"\*")]
        lines = [list(map(_literal, self._header)), ["---"] * left + ["---:"] * len(self.columns), *body]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{_literal(self.note)}\n" * bool(self.note)

    def to_csv(self) -> str:
        """CSV text. A negative cell with a spread or a mark starts with "−", so that it is not taken for a formula."""
        left = len(self.row_titles)
        lines = [[*line[:left], *(re.sub(r"^-(?=.*[ *])", "−", one) for one in line[left:])] for line in self._lines()]
        return to_csv(pd.DataFrame(lines, columns=self._header))

    def save(self, path: PathLike) -> Path:
        """Write a .tex, .md or .csv file."""
        writers = {".tex": self.to_latex, ".md": self.to_markdown, ".csv": self.to_csv}
        check_choice("file type of a table", suffix := expand_home(path).suffix.lower(), writers)
        return write_text(expand_home(path), writers[suffix]())

    @property
    def _header(self) -> list[str]:
        return [*self.row_titles, *(", ".join(labels) for labels in self.columns)]

    def _lines(self, bold: str = "{}", mark: str = "*") -> list[list[str]]:
        return [
            [*row, *(one.text(bold, mark) if one else "" for one in entries)]
            for row, entries in zip(self.rows, self.entries, strict=True)
        ]

    def __repr__(self) -> str:
        note = self.note.replace(f" {BOLD_NOTE}", "")  # plain text has no bold
        return f"{self.frame.to_string(index=False)}\n{note}".rstrip()

    def _repr_html_(self) -> str:
        left = len(self.row_titles)
        lines = [[*map(html.escape, line[:left]), *line[left:]] for line in self._lines("<b>{}</b>")]
        table = pd.DataFrame(lines, columns=list(map(html.escape, self._header))).to_html(index=False, escape=False)
        return f"{table}<p>{html.escape(self.note)}</p>"


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(text.splitlines()))
