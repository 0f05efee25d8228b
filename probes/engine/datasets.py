"""The probing tasks by name: what in their records is labelled, and where it can be read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bertology.model.errors import BertologyError, notify, unknown
from bertology.model.finetuning.tasks import GLUE_TASKS
from bertology.model.hooks import Hooks
from bertology.model.records import NO_LABEL, bio_spans, column_names
from bertology.model.sites import Site
from bertology.model.text.unknown import watching_unknown
from bertology.probes import tasks
from bertology.probes.activations.extract import check_no_hooks, choose_layers, hidden_sites, vector_sites
from bertology.probes.copies import keys_of, note_copies, note_leakage
from bertology.probes.engine.settings import ProbeSettings
from bertology.probes.outside import VectorSource, WordVectors
from bertology.probes.outside.stand_in import needs_model
from bertology.probes.tasks.items import Items, cosine

TEXT_TASKS = ("sentence-class", "sentence-number", *GLUE_TASKS)
SPAN_TASKS = ("arc-label", "arc-presence", "entity", "coreference", "senses")
TREE_TASKS = ("distance", "depth")
ALIASES = {"gap": "coreference", "wic": "senses", "senteval": "sentence-class"}


@dataclass(frozen=True)
class Dataset:
    """A task's records, before any tokenizer has seen them."""

    task: str
    train: Sequence[Any]
    test: Sequence[Any]
    labelled_only: bool = False
    as_given: Sequence[Sequence[Any]] = ()  # the records of each data argument, before any were split off

    def items(self, checkpoint: VectorSource, settings: ProbeSettings) -> tuple[Items, Items]:
        with watching_unknown("the training data"):
            train = self._items(checkpoint, self.train, settings)
        with watching_unknown("the test data"):
            test = self._items(checkpoint, self.test, settings)
        for side, items in (("training", train), ("test", test)):
            if not len(items):
                raise BertologyError(f"The {side} data has nothing to label for the task {self.task}.")
        if len(train.passages[0].alignment.texts) != len(test.passages[0].alignment.texts):
            raise BertologyError(f"{self.train[0].source} and {self.test[0].source}: one has pairs, the other not.")
        note_leakage(keys_of(train), keys := keys_of(test), names=test.texts)
        note_copies(keys, "test texts")
        return train, test

    def _items(self, checkpoint: VectorSource, records: Sequence[Any], settings: ProbeSettings) -> Items:
        tokenizer = checkpoint.tokenizer
        match self.task:
            case task if task in TEXT_TASKS:
                config: Any = checkpoint if isinstance(checkpoint, WordVectors) else checkpoint.model.config
                return tasks.text_items(tokenizer, config, records, summary=settings.pooling == "cls")
            case "arc-label" | "arc-presence":
                return tasks.arc_items(tokenizer, records, presence=self.task == "arc-presence", seed=settings.seed)
            case "entity":
                return tasks.span_items(tokenizer, records, [bio_spans(each.labels("bio")) for each in records])
            case "coreference":
                return tasks.coreference_items(tokenizer, records)
            case "senses":
                items = tasks.sense_items(tokenizer, records)
                return replace(items, combine=cosine) if settings.probe == "cosine" else items
        column = "depth" if self.task == "distance" else self.task
        return tasks.word_items(tokenizer, records, column, labelled_only=self.labelled_only)


def check_task(task: str, settings: ProbeSettings, labelled_only: bool) -> None:
    """Refuse options that this task would otherwise ignore."""
    is_text = task in TEXT_TASKS
    if task == "distance" and settings.probe != "structural":
        raise BertologyError("The task distance needs the structural probe: add --probe structural.")
    if settings.probe == "structural" and task not in TREE_TASKS:
        raise BertologyError(f"The structural probe takes the task distance or depth, not {task}.")
    if settings.probe == "cosine" and task != "senses":
        raise BertologyError(f"The cosine probe takes the task senses, not {task}.")
    if settings.pooling not in (poolings := ("mean", "cls") if is_text else ("mean", "first", "last")):
        raise BertologyError(f"The task {task} takes the pooling {' or '.join(poolings)}, not {settings.pooling}.")
    if labelled_only and (is_text or task in SPAN_TASKS + TREE_TASKS):
        raise BertologyError(f"labelled_only is for a column or feature of words, not for {task}.")


def suited(settings: ProbeSettings, source: VectorSource, hooks: Hooks) -> ProbeSettings:
    """Outside vectors refuse what they cannot do. Of all the controls, they take those that they have."""
    if not isinstance(source, WordVectors):
        return settings
    check_no_hooks(source, hooks)
    if settings.pooling == "cls":
        raise needs_model(source.name, "The pooling cls")
    if settings.probe == "mix" and not source.layers:
        raise BertologyError(f"{source.name} has only one layer, so there is nothing to mix. Probe it on its own.")
    if settings.controls == ("random-weights",):
        raise needs_model(source.name, "The random-weights control")
    if "random-weights" in settings.controls:
        notify(f"{source.name} has no weights to draw at random, so it has no random-weights control.")
    return replace(settings, controls=tuple(name for name in settings.controls if name != "random-weights"))


def check_labels(task: str, records: Sequence[Any], side: str, labelled_only: bool) -> None:
    if task in (*TEXT_TASKS, "senses"):
        if bare := [each for each in records if (each.same if task == "senses" else each.label) is None]:
            raise BertologyError(f"{bare[0].source}: the {side} data has no labels, and a probe needs them.")
        return
    if task in ("coreference", "arc-presence", *TREE_TASKS):
        return
    column, present = {"entity": "bio", "arc-label": "deprel"}.get(task, task), column_names(records)
    if column not in present:
        if side == "test" or column in ("upos", "xpos", "deprel", "lemma", "bio"):
            raise BertologyError(f"No word of the {side} data ({records[0].source}) has a {column} label.")
        raise unknown("task, column or feature", task, [*present, *SPAN_TASKS, *TREE_TASKS, *TEXT_TASKS])
    if (bare_words := sum(each.labels(column).count(NO_LABEL) for each in records)) and side == "training":
        fate = "were left out" if labelled_only else f"form the class {NO_LABEL!r} (--labelled-only leaves them out)"
        total = sum(len(each.words) for each in records)
        notify(f"Words with no {column} ({bare_words} of {total} in training) {fate}.")
    elif bare_words and column in ("upos", "xpos", "deprel", "lemma") and not labelled_only:
        notify(f"{bare_words} test words have no {column}, and were scored as the class {NO_LABEL!r}.")


def choose_sites(
    checkpoint: VectorSource, task: str, layers: str | int | Iterable[int] | None, sites: str | Sequence[str] | None
) -> list[Site]:
    numbers = choose_layers(checkpoint, layers)
    if sites is None:
        return vector_sites(checkpoint, hidden_sites(checkpoint, numbers))
    patterns = [name.strip() for name in sites.split(",")] if isinstance(sites, str) else sites
    found = [site for site in vector_sites(checkpoint, patterns) if site.layer is None or site.layer in numbers]
    if not found:
        raise BertologyError(f"None of the sites {', '.join(patterns)} is in the layers {layers}.")
    if task not in TEXT_TASKS and any(site.layer is None for site in found):
        notify("The site pooled has one vector a text, so every word of a text gets the same one.")
    return found
