"""Many targets from one file: minimal pairs, texts with their targets, or a task's own inputs."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from bertology.model.errors import BertologyError, notify
from bertology.model.hooks import Hooks
from bertology.model.text.alignment import Alignment
from bertology.model.text.tokenizer import MASK
from bertology.probes.records import MinimalPair
from bertology.workbench import data as readers
from bertology.workbench.data.sources import Sources, gather
from bertology.workbench.data.tables import is_table, read_table
from bertology.workbench.targets.resolve import Pair, resolve_target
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
        examples = readers.read_examples(files, labelled=False, split=SPLIT)
        return [Prompt(row.text, row.pair, source=row.source) for row in examples]
    wb.model.require("masked_word")
    return readers.read_minimal_pairs(files, split=SPLIT)


def read_targets(wb: "Workbench", data: Data, limit: int | None, seed: int, hooks: Hooks) -> tuple[list[Target], str]:
    """The targets of a file, and what to call their number."""
    records = sample(read_prompts(wb, data), limit, seed)
    if pairs := [record for record in records if isinstance(record, MinimalPair)]:
        return pair_targets(wb, pairs), "logit(good) - logit(bad)"
    prompts = cast(list[Prompt], records)
    masks = (MASK, wb.tokenizer.piece(wb.tokenizer.mask_id))
    if not wb.config.task and not any(p.pair or p.target or any(mask in p.text for mask in masks) for p in prompts):
        notify("No text has a [MASK], so in each one a piece was masked at random and taken as the target.")
        generator = random.Random(seed)
        targets = keep_usable(prompts, lambda prompt: _masked_at_random(wb, prompt, generator), "texts", "no word")
        return targets, "logit(masked piece)"
    targets = [prompt_target(wb, prompt, hooks) for prompt in prompts]
    return targets, describe_prompts(prompts, targets)


def describe_prompts(prompts: Sequence[Prompt], targets: Sequence[Target]) -> str:
    if targets[0].is_number:
        return targets[0].description
    first = "logit(target)" if any(prompt.target for prompt in prompts) else "logit(own prediction)"
    return first + " - logit(foil)" * any(prompt.foil for prompt in prompts)


def prompt_target(wb: "Workbench", prompt: Prompt, hooks: Hooks) -> Target:
    try:
        return resolve_target(wb, prompt.text, prompt.pair, prompt.target, prompt.foil, hooks=hooks)
    except BertologyError as error:
        raise BertologyError(f"{prompt.source}: {error}") from None


def pair_targets(wb: "Workbench", pairs: Sequence[MinimalPair]) -> list[Target]:
    """Each pair with its differing pieces masked, and the good ones contrasted with the bad (as Goldberg 2019)."""

    def target(pair: MinimalPair) -> Target | None:
        good, bad = wb.encode(pair.good), wb.encode(pair.bad)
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
    alignment = wb.encode(prompt.text)
    if not (positions := ordinary_positions(wb, alignment)):
        return None
    at = generator.choice(positions)
    outcome = Outcome(alignment.tokens[at], (Cell(at, alignment.ids[at]),))
    return Target("masked_word", (masked(wb, alignment, [at]),), outcome)
