"""The pages of docs/reference/."""

import dataclasses
import inspect
import re
from collections.abc import Mapping

from bertology.workbench import Result
from manual.commands import Command, Flag, common_flags, public_commands
from manual.entries import Entry, public_entries
from manual.markdown import NOT_RUN, anchor, block, joined, names, plain, table

COLUMNS = "In this example, `frame` has the columns "
# Their examples need the network or another model than the demo's, or do not end.
NOT_RUN_HERE = {"Workbench.replaced_tokens", "Workbench.from_transformers", "fetch_data"}
NOT_RUN_HERE |= {"app", "data get", "replaced-tokens"}

_MADE = "<!-- `make manual` writes this page from the docstrings and annotations. -->"
_EXAMPLES = "The examples run beside the demo, after `bertology demo --no-app`."
_WITH_WB = f'{_EXAMPLES} `wb` is `Workbench.load("runs/demo")`.'
_EXPLAINED = {
    "data": "../data.md",
    "models": "../studies.md",
    "conditions": "../studies.md",
}  # types that a page tells of
_PAGES = {
    "workbench": ("Workbench", "A loaded model, with the analyses as methods. Import it from `bertology.workbench`."),
    "trace": ("Trace", "One pass through a model, as `Workbench.run` gives it."),
    "functions": ("Functions and other classes", "Import these from `bertology.workbench`."),
    "results": (
        "Results",
        "Import these from `bertology.workbench`. Each has all that [`Result`](#result) has. A figure's kind and "
        "options go to `plot`, `figure` and `save`. Without a kind, the one that suits the result is drawn.",
    ),
    "figures": ("bertology.workbench.figures", "Descriptions of figures, and what draws them."),
    "probes": ("bertology.probes", "Probes as scikit-learn estimators, cached activations, and records."),
    "model": ("bertology.model", "The model itself, its tokenizer, hooks and records."),
}


class Reference:
    def __init__(self) -> None:
        self.entries, self.commands = public_entries(), public_commands()
        self._by_name = {entry.name: entry for entry in self.entries}

    def example(self, entry: Entry) -> tuple[str, Entry] | None:
        """Its own, with its imports, or else that of something that returns it; and whose it is."""
        makers = [one for one in self.entries if entry.is_class and entry.name in re.findall(r"\w+", one.returns)]
        makers = [one for one in makers if one.returns.partition(" | ")[0] == entry.name or one.returns[:4] == "list"]
        if not (owner := next((one for one in (entry, *reversed(makers)) if one.doc.example), None)):
            return None
        code, imports = owner.doc.example, dict[str, list[str]]()
        bare = re.sub(r'".*?"|#.*', "", code)
        for name in sorted(set(re.findall(r"(?<![.\w])(\w+)\b(?!=| =)", bare)) & self._by_name.keys()):
            imports.setdefault(self._by_name[name].package, []).append(name)
        lines = [f"from {package} import {', '.join(found)}" for package, found in sorted(imports.items())]
        others = re.match(r"((import|from) .*\n)*", code)[0]  # of other libraries, which the example has itself
        return joined(others.strip(), "\n".join(lines), code.removeprefix(others)), owner

    def gaps(self) -> dict[str, list[str]]:
        """What the code has yet to say, by name."""
        found = {f"bertology {command.name}": command.gaps for command in self.commands}
        for entry in self.entries:
            found[entry.name] = entry.gaps + ["an example"] * (not self.example(entry))
            found |= {member.name: member.gaps for member in entry.members if not entry.is_parted}
        return {name: gaps for name, gaps in found.items() if gaps}

    def pages(self, columns: Mapping[str, list[str]]) -> dict[str, str]:
        """By file name. `columns` are those of the result that an entry's example ends with."""
        made = {"commands.md": self._commands_page()}
        for page, (title, opening) in _PAGES.items():
            own = [entry for entry in self.entries if _page_of(entry) == page]
            own.sort(key=lambda entry: entry.value is not Result)
            index = ", ".join(f"[`{entry.short}`](#{anchor(entry.name)})" for entry in own)
            sections = [self._section(entry, columns) for entry in own]
            made[f"{page}.md"] = joined(f"# {title}", _MADE, f"{opening} {_WITH_WB}", index, *sections)
        return {name: f"{text}\n" for name, text in made.items()}

    def _linked(self, annotation: str) -> str:
        """Each member of a union, as a link if it names a public class."""
        parts = []
        for part in _members_of(annotation):
            public = [self._by_name[name] for name in re.findall(r"(?<![.'\w])\w+", part) if name in self._by_name]
            place = f"{_page_of(public[0])}.md#{anchor(public[0].name)}" if public else ""
            parts.append(f"[`{part}`]({link})" if (link := _EXPLAINED.get(part, place)) else f"`{part}`")
        return " or ".join(parts)

    def _section(self, entry: Entry, columns: Mapping[str, list[str]]) -> str:
        found = self.example(entry)
        code, owner = found or ("", entry)
        shown = columns.get(owner.name)
        return joined(
            f"## {entry.name}",
            _call(entry),
            plain(entry.doc.prose),
            self._rows(entry),
            f"Returns {self._linked(entry.returns)}." if entry.returns else "",
            "" if entry.is_parted else self._members(entry),
            _figures(entry),
            NOT_RUN * (owner.name in NOT_RUN_HERE) + block("python", code),
            f"{COLUMNS}{names(shown)}." if shown else "",
        )

    def _rows(self, entry: Entry) -> str:
        rows = [row for row in entry.rows if row.meaning or not entry.is_result]
        cells = [(f"`{row.name}`", self._linked(row.type), plain(row.meaning) or "See above.") for row in rows]
        others = names(row.name for row in entry.rows if row not in rows)
        return joined(
            table(("Field" if dataclasses.is_dataclass(entry.value) else "Option", "Type", "Meaning"), cells),
            f"{'Other fields' if rows else 'Fields'}: {others}." if others else "",
        )

    def _members(self, entry: Entry) -> str:
        rows = []
        for member in entry.members:
            options = [f"`{row.name}`: {row.meaning}" for row in member.rows if row.meaning]
            text = " ".join(plain(" ".join([member.doc.prose, *options])).split())
            rows.append((f"`{member.short}{_parameters(member.signature)}`", self._linked(member.returns), text))
        return table(("Member", "Gives", "Meaning"), rows)

    def _commands_page(self) -> str:
        common = common_flags(self.commands)
        return joined(
            "# Commands",
            _MADE,
            f"`bertology COMMAND --help` says the same. {_EXAMPLES} Where a flag has several names, use the first; "
            "see [older names](../reference.md#older-names-of-flags).",
            ", ".join(f"[`{command.name}`](#bertology-{anchor(command.name)})" for command in self.commands),
            "## Common flags",
            _flags(common),
            *(self._command(command, common) for command in self.commands),
        )

    def _command(self, command: Command, common: list[Flag]) -> str:
        shared = names(flag.name for flag in command.flags if flag in common and not flag.is_argument)
        calls = [
            f"[`{name}`]({_page_of(entry)}.md#{anchor(entry.name)}), which is {self._linked(returns)}"
            for name, returns in command.functions.items()
            for entry in [self._by_name.get(f"Workbench.{name}") or self._by_name[name]]
        ]
        arguments = [flag.name for flag in command.flags if flag.is_argument]
        return joined(
            f"## bertology {command.name}",
            f"`{' '.join(['bertology', command.name, *arguments])}`",
            plain(command.prose),
            _flags([flag for flag in command.flags if flag not in common]),
            f"It also takes the [common flags](#common-flags) {shared}." if shared else "",
            f"It prints, and `-o` saves, the result of {'; or of '.join(calls)}." if calls else "",
            NOT_RUN * (command.name in NOT_RUN_HERE) + block("bash", command.example),
        )


def without_columns(page: str) -> str:
    """A page as it is made without running the examples."""
    return re.sub(rf"\n\n{re.escape(COLUMNS)}.*", "", page)


def _page_of(entry: Entry) -> str:
    if entry.is_parted or entry.owner:
        return entry.name.partition(".")[0].lower()
    if entry.package == "bertology.workbench":
        return "results" if entry.is_result else "functions"
    return entry.package.rpartition(".")[2]


def _members_of(union: str) -> list[str]:
    members = []
    for part in union.split(" | "):
        is_inside = members and members[-1].count("[") > members[-1].count("]")
        members.append(f"{members.pop()} | {part}" if is_inside else part)
    return members


def _parameters(signature: inspect.Signature | None) -> str:
    if signature is None:
        return ""
    bare = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
    return str(inspect.Signature(bare, __validate_parameters__=False)).replace("<factory>", "...")


def _figures(entry: Entry) -> str:
    options = {kind: _parameters(own)[1:-1].removeprefix("*, ") for kind, own in entry.figures.items()}
    return table(("Figure", "Its own options"), [(f"`{kind}`", own and f"`{own}`") for kind, own in options.items()])


def _call(entry: Entry) -> str:
    is_on_object = entry.owner and not isinstance(entry.value, classmethod)
    name = entry.name.replace("Workbench.", "wb.").replace("Trace.", "trace.") if is_on_object else entry.name
    return f"`{name}{_parameters(entry.signature)}`" if entry.signature is not None else ""


def _flags(flags: list[Flag]) -> str:
    return table(("Flag", "Meaning"), [(f"`{flag.written}`", plain(flag.meaning)) for flag in flags])
