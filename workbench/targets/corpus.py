"""Many targets from one file: minimal pairs, texts with their targets, or a task's own inputs."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from bertology.model.errors import BertologyError, notify
from bertology.model.finetuning.encoding import located
from bertology.model.hooks import Hooks
from bertology.model.records import Example
from bertology.model.text.alignment import Alignment
from bertology.model.text.tokenizer import MASK
from bertology.probes.records import MinimalPair
from bertology.workbench import data as readers
from bertology.workbench.data.sources import Sources, gather
from bertology.workbench.data.tables import is_table, read_table
from bertology.workbench.finetuning.reading import reading_for
from bertology.workbench.finetuning.tasks import Columns, read_records, task_of_head
from bertology.workbench.targets.resolve import Pair, default_output, fit, resolve_target
from bertology.workbench.targets.target import Cell, Outcome, Target

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

T = TypeVar("T")
U = TypeVar("U")
Data: TypeAlias = Sources | Sequence[MinimalPair]

SPLIT = "dev"  # the part that a bare catalogue name stands for
_TEXT_NAMES = ("text", "clean", "sentence")
_COLUMNS = ("pair", "target", "foil", "corrupted", "corrupted_pair")


@dataclass(frozen=True)
class Prompt:
    """One row of a file: the arguments that would be given for one text."""

    text: str | Sequence[str]
    pair: Pair = None
    target: str | None = None
    foil: str | None = None
    corrupted: str | None = None
    corrupted_pair: str | None = None
    source: str = ""


def check_one_input(text: object, data: object, **only_for_text: object) -> None:
    if (text is None) == (data is None):
        raise BertologyError("Give either a text or a data file.")
    if data is not None and (given := [name for name, value in only_for_text.items() if value is not None]):
        raise BertologyError(f"{given[0]} goes with one text. With a data file, each row brings its own.")


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise BertologyError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def sample(records: Sequence[T], limit: int | None, seed: int) -> list[T]:
    """At most `limit` records, drawn at random and left in their order."""
    if limit is not None:
        check_count("limit", limit)
    if limit is None or limit >= len(records):
        return list(records)
    return [records[at] for at in sorted(random.Random(seed).sample(range(len(records)), limit))]


def given_pairs(data: Data) -> list[MinimalPair]:
    """The records, if `data` is not a file."""
    return [item for item in data if isinstance(item, MinimalPair)] if isinstance(data, list | tuple) else []


def data_settings(data: Data, limit: int | None, seed: int) -> dict[str, Any]:
    """For provenance."""
    if pairs := given_pairs(data):
        return {"data": [(pair.good, pair.bad) for pair in pairs], "limit": limit, "seed": seed}
    return {
        "data": data,
        "data_hash": readers.data_hash(cast(Sources, data), split=SPLIT),
        "limit": limit,
        "seed": seed,
    }


def read_prompts(wb: "Workbench", data: Data) -> Sequence[Prompt | MinimalPair]:
    """What a file holds is told by the model's head and the file's columns."""
    task = wb.config.task
    if pairs := given_pairs(data):
        wb.model.require("masked_word")
        return pairs
    files = cast(Sources, data)
    if task == "span":
        return [Prompt(row.question, row.context, source=row.source) for row in readers.read_squad(files, split=SPLIT)]
    if task == "choice":
        return [Prompt(row.context, row.choices, source=row.source) for row in readers.read_choices(files, split=SPLIT)]
    paths = gather(files, SPLIT, None)
    if not is_table(paths[0]):
        if task == "token" and paths[0].suffix != ".txt":
            return [Prompt(row.words, source=row.source) for row in readers.read_tagged(files, split=SPLIT)]
        return [Prompt(text, source=repr(text[:60])) for text in readers.read_texts(files, split=SPLIT)]

    first = read_table(paths[0], (*_TEXT_NAMES, *_COLUMNS))
    text = first.find(*_TEXT_NAMES)
    if text is not None and (not task or first.find("target", "corrupted", "corrupted_pair") is not None):
        prompts = []
        for table in (first, *(read_table(path, (*_TEXT_NAMES, *_COLUMNS)) for path in paths[1:])):
            text, columns = table.require(*_TEXT_NAMES), {name: table.find(name) for name in _COLUMNS}
            for row in table.rows:
                cells = {name: row.optional(column) or None for name, column in columns.items()}
                prompts.append(Prompt(row.text(text), **cells, source=row.source))
        return prompts
    if task:
        return [Prompt(row.text, row.pair, source=row.source) for row in read_examples(wb, files, labelled=False)]
    wb.model.require("masked_word")
    return readers.read_minimal_pairs(files, split=SPLIT)


def read_examples(wb: "Workbench", files: Sources, *, labelled: bool) -> list[Example]:
    """A table, by the layout and the columns that the model was fine-tuned with, if it has those."""
    if wb.config.task != "sequence":
        return readers.read_examples(files, labelled=labelled, split=SPLIT)
    reading, general = reading_for(wb), task_of_head(wb.config, wb.name)
    try:
        examples = read_records(reading.kind, files, reading.columns, split=SPLIT, labelled=labelled)
    except BertologyError as error:
        if (reading.kind, reading.columns) == (general, Columns()):
            raise
        examples = read_records(general, files, Columns(), split=SPLIT, labelled=labelled)
        notify(f"The columns were found by their names, since the data cannot be read as in fine-tuning. {error}")
    reading.suited_to(examples)  # for its notice, should pairs meet a model of single texts
    return examples


def read_targets(wb: "Workbench", data: Data, limit: int | None, seed: int, hooks: Hooks) -> tuple[list[Target], str]:
    """The targets of a file, and what to call their number."""
    records = sample(read_prompts(wb, data), limit, seed)
    prompts = [record for record in records if isinstance(record, Prompt)]
    masks = (MASK, wb.tokenizer.piece(wb.tokenizer.mask_id))
    if not prompts:
        targets, explained = pair_targets(wb, cast(list[MinimalPair], records)), "logit(good) - logit(bad)"
    elif wb.config.task or any(p.pair or p.target or any(mask in p.text for mask in masks) for p in prompts):
        targets = prompt_targets(wb, prompts, hooks)
        explained = describe_prompts(prompts, targets)
    else:
        notify("No text has a [MASK], so in each one a piece was masked at random and taken as the target.")
        generator = random.Random(seed)
        targets = keep_usable(prompts, lambda prompt: _masked_at_random(wb, prompt, generator), "texts", "no word")
        explained = "logit(masked piece)"
    note_cuts(wb, [target.rows for target in targets])
    return targets, explained


def note_cuts(wb: "Workbench", inputs: Sequence[Sequence[Alignment]]) -> None:
    """One notice for all that `fit` has cut."""
    most = wb.config.max_length

    def is_cut(row: Alignment) -> bool:
        return len(row) == most and len(wb.tokenizer.encode(*row.texts)) > most

    if cut := [rows[0].texts[0] for rows in inputs if any(map(is_cut, rows))]:
        notify(f"{len(cut)} of {len(inputs)} inputs were cut to the model's {most} tokens. First: {cut[0][:60]!r}.")


def describe_prompts(prompts: Sequence[Prompt], targets: Sequence[Target]) -> str:
    """What to call the rows' number. Rows for which it is something else are counted in a notice."""
    if targets[0].is_number:
        return targets[0].description
    for name, instead in (("target", "the model's own prediction stands in"), ("foil", "nothing is subtracted")):
        lacking = [prompt.source for prompt in prompts if not getattr(prompt, name)]
        if 0 < len(lacking) < len(prompts):
            notify(f"{len(lacking)} of {len(prompts)} rows have no {name}, so {instead} there. First: {lacking[0]}.")
    first = "logit(target)" if any(prompt.target for prompt in prompts) else "logit(own prediction)"
    return first + " - logit(foil)" * any(prompt.foil for prompt in prompts)


def prompt_targets(wb: "Workbench", prompts: Sequence[Prompt], hooks: Hooks) -> list[Target]:
    """All rows are read at one head: among rows with a [MASK], a pair without one is a mistake, not next-sentence."""
    outputs = {default_output(wb, prompt.text, prompt.pair, prompt.target) for prompt in prompts}
    output = outputs.pop() if len(outputs) == 1 else "masked_word"
    targets = []
    for row in prompts:
        with located(row.source):
            targets.append(
                resolve_target(wb, row.text, row.pair, row.target, row.foil, None, output, hooks, quiet=True)
            )
    return targets


def pair_targets(wb: "Workbench", pairs: Sequence[MinimalPair]) -> list[Target]:
    """Each pair with its differing pieces masked, and the good ones contrasted with the bad (as Goldberg 2019)."""

    def target(pair: MinimalPair) -> Target | None:
        good, bad = fit(wb, pair.good), fit(wb, pair.bad)
        changed = differences(good, bad)
        if not changed or len({good.word_of[at] for at in changed}) > 1:
            return None
        if any(wb.tokenizer.unk_id in (good.ids[at], bad.ids[at]) for at in changed):
            return None
        outcome, foil = (
            Outcome(row.words[row.word_of[changed[0]]], tuple(Cell(at, row.ids[at]) for at in changed))
            for row in (good, bad)
        )
        return Target("masked_word", (masked(wb, good, changed),), outcome, foil)

    why = "sentences that do not differ in just one known word, of as many pieces in both"
    return keep_usable(pairs, target, "pairs", why)


def differences(a: Alignment, b: Alignment) -> list[int]:
    """Where two texts of equal length differ; nowhere if their lengths do."""
    return [at for at in range(len(a)) if a.ids[at] != b.ids[at]] if len(a) == len(b) else []


def masked(wb: "Workbench", alignment: Alignment, positions: Sequence[int]) -> Alignment:
    tokens = tuple(MASK if at in positions else token for at, token in enumerate(alignment.tokens))
    return replace(alignment.with_ids(dict.fromkeys(positions, wb.tokenizer.mask_id)), tokens=tokens)


def ordinary_positions(wb: "Workbench", alignment: Alignment) -> list[int]:
    """The tokens that are worth predicting."""
    special = wb.tokenizer.special_ids.values()
    return [at for at, piece in enumerate(alignment.ids) if piece not in special]


def keep_usable(records: Sequence[T], make: Callable[[T], U | None], noun: str, fault: str) -> list[U]:
    """`make` of each record. Those for which it gives None are counted in a notice."""
    made = [make(record) for record in records]
    if skipped := [record for record, item in zip(records, made, strict=True) if item is None]:
        first = getattr(skipped[0], "source", "") or repr(skipped[0])[:120]
        if len(skipped) == len(records):
            raise BertologyError(f"None of the {len(records)} {noun} can be used: they have {fault}. First: {first}.")
        notify(f"{len(skipped)} of {len(records)} {noun} were left out: they have {fault}. First: {first}.")
    return [item for item in made if item is not None]


def _masked_at_random(wb: "Workbench", prompt: Prompt, generator: random.Random) -> Target | None:
    wb.model.require("masked_word")
    alignment = fit(wb, prompt.text)
    if not (positions := ordinary_positions(wb, alignment)):
        return None
    at = generator.choice(positions)
    outcome = Outcome(alignment.tokens[at], (Cell(at, alignment.ids[at]),))
    return Target("masked_word", (masked(wb, alignment, [at]),), outcome)
