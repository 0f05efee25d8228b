"""The results in the workspace: whose they are, what they are called, and how they were made."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bertology.app.access import visitor
from bertology.app.calls import Call, call, short_path
from bertology.app.messages import quietly
from bertology.model.errors import BertologyError, notify
from bertology.model.storage import write_text
from bertology.workbench import Study
from bertology.workbench.codec import encode
from bertology.workbench.core.declaration import ANALYSES
from bertology.workbench.core.parameters import Parameter
from bertology.workbench.workspace import results_folder

_HASH = "[0-9a-f]{64}"


def own_folder() -> Path:
    """A visitor has one that no other visitor sees."""
    return results_folder() / ".visitors" / visitor() if visitor() else results_folder()


def new_result(analysis: str) -> Path:
    return own_folder() / f"{analysis}-{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() // 10**6 % 1000:03d}.parquet"


@dataclass(frozen=True)
class Saved:
    path: Path
    result: Any
    time: float

    @property
    def load(self) -> Call:
        return call("load_result", short_path(self.path))

    @property
    def is_own(self) -> bool:
        return self.path.parent == own_folder()

    @property
    def name(self) -> str:
        """The one that it was given, or else what it is of."""
        return self._about.read_text(encoding="utf-8") if self._about.is_file() else self._described()

    @property
    def date(self) -> str:
        return time.strftime("%d %b %Y %H:%M:%S", time.localtime(self.time))

    @property
    def label(self) -> str:
        return f"{self.name} · {self.date}"

    @property
    def analysis(self) -> str:
        own = getattr(self.result, "analysis", None) or self.result.provenance.get("analysis")
        return str(own or type(self.result).__name__)

    @property
    def settings(self) -> dict[str, str]:
        """Its data, its interventions, and the options that are not at their defaults."""
        made, defaults = self._made, {name: encode(one.default) for name, one in self._parameters.items()}
        defaults = defaults or dict.fromkeys(("train", "test", "data"))
        changed = {
            name: made[name]
            for name, default in (defaults | {"interventions": None}).items()
            if made.get(name) not in (None, (), {}) and encode(made[name]) != default and name != "device"
        }
        shown = {name: text for name, value in changed.items() if not re.fullmatch(_HASH, text := _short(value))}
        return shown | (_design(self.result) if isinstance(self.result, Study) else {})

    def rename(self, name: str) -> None:
        """The file keeps its own name, so that links and exported Python still find it."""
        if name.strip():
            write_text(self._about, " ".join(name.split())[:200])
        else:
            self._about.unlink(missing_ok=True)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)
        self._about.unlink(missing_ok=True)

    @property
    def _about(self) -> Path:
        return self.path.with_name(f".{self.path.name}.name")

    @property
    def _parameters(self) -> dict[str, Parameter]:
        return ANALYSES[self.analysis].parameters if self.analysis in ANALYSES else {}

    @property
    def _made(self) -> dict[str, Any]:
        return {**self.result.provenance.get("options", {}), **self.result.provenance}

    def _described(self) -> str:
        made, places = self._made, getattr(self.result, "places", None)
        models = [Path(model["model"]) for model in made.get("models", [made]) if places is None and "model" in model]
        runs = dict.fromkeys(one.parent.parent.name if one.parent.name == "snapshots" else one.name for one in models)
        files = [name for name, one in self._parameters.items() if one.control == "data"]
        what, settings = self.analysis.replace("_", " "), self.settings
        parts = [
            " ".join([what if places is None else f"study of {what}", settings.get("task", "")]),
            ", ".join(runs if places is None else places["group"].unique()),
            f"{len(models)} snapshots" if len(models) > len(runs) else "",
            models[0].name if len(models) == 1 and models[0].parent.name == "snapshots" else "",
            *(settings.get(name, "") for name in ("probe", "method", "other", (files or ["train"])[0])),
            "with interventions" * bool(made.get("interventions")),
        ]
        return " · ".join(part.strip() for part in parts if part)


def find_results(*types: type) -> dict[str, Saved]:
    """By file name, newest first. A visitor can also read the owner's."""
    found = []
    for path in (path for folder in {results_folder(), own_folder()} for path in folder.glob("[!.]*")):
        try:
            if path.suffix in (".json", ".parquet"):
                with quietly():
                    found.append(Saved(path, call("load_result", short_path(path)).value(), path.stat().st_mtime))
        except (BertologyError, FileNotFoundError) as error:
            if path.exists():
                notify(str(error))
    newest = sorted(found, key=lambda saved: -saved.time)
    return {saved.path.name: saved for saved in newest if isinstance(saved.result, types)}


def _design(study: Study) -> dict[str, str]:
    places = study.places
    design = {
        f"group {group}": _short([*rows["model"].unique()]) for group, rows in places.groupby("group", sort=False)
    }
    design["conditions"] = ", ".join(found) if len(found := places["condition"].unique()) > 1 else ""
    design["snapshots"] = f"{places['step'].nunique()} steps" * study.has_snapshots
    design |= {"unit": study.unit or "", "match heads": study.match_heads * (study.match_heads != "apart")}
    return {name: text for name, text in design.items() if text}


def _short(value: Any) -> str:
    if isinstance(value, dict) and "weights" in value:
        return str(value["model"])
    if isinstance(value, dict):
        return _short(value["source"]) if "source" in value else ", ".join(f"{k}={v}" for k, v in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_short, value[:12])) + ", …" * (len(value) > 12)
    return Path(value).name if isinstance(value, str) and re.fullmatch(r".*[/\\][^/\\]+\.\w+", value) else str(value)
