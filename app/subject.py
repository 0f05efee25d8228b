"""The model under study, and the heads that are switched off in it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bertology.app import state
from bertology.app.access import is_owner
from bertology.app.calls import Call, Stored, call
from bertology.model.errors import BertologyError, notify
from bertology.model.snapshots import list_snapshots
from bertology.workbench import Workbench
from bertology.workbench.demo import is_demo
from bertology.workbench.workspace import list_models, workspace

HUB_MODELS = (
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "google/bert_uncased_L-2_H-128_A-2",
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    "albert/albert-base-v2",
    "openai-community/gpt2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "distilbert/distilbert-base-cased-distilled-squad",
    "dslim/bert-base-NER",
)
_KEPT_SITES = ("embed.out", "layer.*.out", "final", "layer.*.pattern", "layer.*.q", "layer.*.k", "layer.*.v")


def short_path(path: Path) -> Stored:
    """Relative where that is shorter, since it appears in figures and in lines of Python."""
    return Stored(os.path.relpath(path) if path.absolute().is_relative_to(Path.cwd()) else path)


def workspace_models() -> dict[str, str]:
    """By name in the workspace, what `Workbench.load` takes."""
    return {folder.relative_to(workspace()).as_posix(): short_path(folder) for folder in list_models()}


def available_models() -> dict[str, str]:
    return workspace_models() | {name: name for name in HUB_MODELS if is_owner()}


@dataclass(frozen=True)
class Subject:
    name: str  # as in the picker
    run: str  # the finished model
    source: str  # that, or the chosen snapshot of it

    @property
    def load(self) -> Call:
        return call("Workbench.load", Stored(self.source))

    @property
    def wb(self) -> Workbench:
        wb: Workbench = self.load.value()
        return wb

    @property
    def snapshots(self) -> dict[int, Path]:
        return list_snapshots(self.run)

    @property
    def is_demo(self) -> bool:
        return is_demo(self.run)

    @property
    def heads(self) -> list[str]:
        return [str(head) for head in self.wb.parse_heads("all")]

    @property
    def heads_off(self) -> list[str]:
        """Those switched off on the Interventions page."""
        return [head for head in self.heads if head in state.get("off").split(",")]

    @property
    def ablated(self) -> str | None:
        """The heads that are off in every analysis, if the user asked for that."""
        return ",".join(self.heads_off) or None if state.get("everywhere") == "True" else None

    @property
    def hooks(self) -> Call | None:
        if not self.ablated:
            return None
        notify(f"These heads are switched off here: {self.ablated.replace(',', ', ')}. See the switch in the sidebar.")
        return call("ablate", self.ablated)

    def ask(self, method: str, /, *arguments: Any, **options: Any) -> Call:
        """An analysis of this model."""
        return self.load.then(method, *arguments, **options, hooks=self.hooks)

    def trace(self, text: str, pair: str | None = None) -> Call:
        """One pass that serves every view of this text."""
        return self.ask("run", text, *filter(None, [pair]), keep=_KEPT_SITES)


def model_name() -> str | None:
    """The model in the address. A visitor's choice counts only if it is in the workspace."""
    known, asked = workspace_models(), state.get("model")
    if asked in known or (asked and is_owner()):
        return asked
    return next(iter(known), None)


def current_subject() -> Subject:
    if (name := model_name()) is None:
        advice = "Choose one in the sidebar, or build the demo there." if is_owner() else "The workspace has none."
        raise BertologyError(f"No model is open. {advice}")
    run = workspace_models().get(name, name)
    snapshots = {str(step): short_path(folder) for step, folder in list_snapshots(run).items()}
    return Subject(name, run, snapshots.get(state.get("snapshot"), run))
