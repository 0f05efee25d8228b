"""The model under study, and the heads that are switched off in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bertology.app import state
from bertology.app.access import is_owner
from bertology.app.calls import Call, Stored, call, short_path
from bertology.model.errors import BertologyError
from bertology.model.snapshots import list_snapshots
from bertology.workbench import Result, Workbench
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
    off: tuple[str, ...] = ()  # heads that are switched off in every analysis of it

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
    def relatives(self) -> dict[str, "Subject"]:
        """What it can be set beside, each with all its heads: its snapshots, itself, and the other models."""
        steps = {f"step {step}": short_path(folder) for step, folder in self.snapshots.items()}
        sources = {**steps, self.name: self.run, **available_models()}
        return {name: Subject(name, source, source) for name, source in sources.items()}

    @property
    def is_demo(self) -> bool:
        return is_demo(self.run)

    @property
    def heads(self) -> list[str]:
        return [str(head) for head in self.wb.parse_heads("all")]

    @property
    def hooks(self) -> Call | None:
        return call("ablate", ",".join(self.off)) if self.off else None

    def with_heads_off(self) -> "Subject":
        """Those that were chosen on the Interventions page."""
        asked = state.get("off").split(",")
        return replace(self, off=tuple(head for head in self.heads if head in asked) if any(asked) else ())

    def ask(self, method: str, /, *arguments: Any, **options: Any) -> Call:
        """An analysis of this model."""
        return self.load.then(method, *arguments, **options, hooks=self.hooks)

    def trace(self, text: str, pair: str | None = None) -> Call:
        """One pass that serves every view of this text."""
        return self.ask("run", text, *filter(None, [pair]), keep=_KEPT_SITES)

    def made(self, result: Result) -> bool:
        """Whether these very weights are among those that gave the result."""
        models = result.provenance.get("models", [result.provenance])
        return self._weights in [model.get("weights") for model in models]

    @cached_property
    def _weights(self) -> str:
        """Asked for each saved result, and finding the model in the cache reads its folder."""
        return self.wb.checkpoint.fingerprint()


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
    subject = Subject(name, run, snapshots.get(state.get("snapshot"), run))
    return subject.with_heads_off() if state.get("everywhere") == "True" else subject
