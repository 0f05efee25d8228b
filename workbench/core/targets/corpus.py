"""Many targets from one file: minimal pairs, texts with their targets, or a task's own inputs."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from bertology.model.errors import BertologyError, located, notify
from bertology.model.hooks import Hooks
from bertology.model.records import Extra
from bertology.model.text.alignment import Alignment
from bertology.model.text.tokenizer import MASK
from bertology.probes.records import MinimalPair
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.targets.copies import question_of
from bertology.workbench.core.targets.explanation import naming, naming_rows
from bertology.workbench.core.targets.prompts import NO_TEMPLATES, Prompt, Templates, read_prompts
from bertology.workbench.core.targets.readings import SIMILARITY, TargetFunction
from bertology.workbench.core.targets.resolve import (
    default_output,
    fit,
    function_target,
    length_limit,
    reads_as_sentence,
    refuse_beside,
    resolve_target,
    similarities,
    similarity_target,
    warn_of_limits,
)
from bertology.workbench.core.targets.rows import from_rows, sample_rows, without_rows
from bertology.workbench.core.targets.target import Logit, Outcome, Target
from bertology.workbench.core.targets.words import UnfitWordError, text_before
from bertology.workbench.data.data import Data, DataLike

T = TypeVar("T")
U = TypeVar("U")

_SPACED_SCRIPTS_END = "\u0e00"  # from Thai on, most scripts put no spaces between words


def check_one_input(text: object, data: object, **only_for_text: object) -> None:
    if (text is None) == (data is None):
        raise BertologyError("Give either a text or a data file.")
    given = [name for name, value in only_for_text.items() if value is not None and not callable(value)]
    if data is not None and given:
        raise BertologyError(f"{given[0]} goes with one text. With a data file, each row brings its own.")


def read_targets(
    wb: LoadedModel,
    data: DataLike,
    limit: int | None,
    seed: int,
    hooks: Hooks,
    templates: Templates = NO_TEMPLATES,
    function: TargetFunction | None = None,
) -> tuple[list[Target], str]:
    """The targets of a file, and what to call their number."""
    records = read_records(wb, data, templates, limit, seed, function)
    prompts = [record for record in records if isinstance(record, Prompt)]
    masks = (MASK, wb.tokenizer.piece(wb.tokenizer.mask_id))
    if not prompts:
        targets, explained = pair_targets(wb, cast(list[MinimalPair], records)), "logit(good) - logit(bad)"
    elif (
        function
        or wb.config.task
        or "replaced" in wb.config.outputs
        or any(p.pair or p.target or p.similar_to or any(mask in p.text for mask in masks) for p in prompts)
    ):
        prompts, targets = prompt_targets(wb, prompts, hooks, function)
        explained = describe_prompts(prompts, targets)
    else:
        notify("No text has a [MASK], so in each one a piece was masked at random and taken as the target.")
        generator = random.Random(seed)
        targets = keep_usable(prompts, lambda prompt: _masked_at_random(wb, prompt, generator), "texts", "no word")
        explained = "logit(masked piece)"
    note_cuts(wb, targets[0].output, [target.rows for target in targets])
    return targets, explained


def read_records(
    wb: LoadedModel, data: DataLike, templates: Templates, limit: int | None, seed: int, function: object
) -> list[Prompt | MinimalPair]:
    records = sample_rows(read_prompts(wb, Data.of(data), templates), limit, seed)
    if function and any(isinstance(record, MinimalPair) for record in records):
        raise BertologyError("Minimal pairs bring their own target. With a target function, give a column of texts.")
    return records


def choose_targets(
    wb: LoadedModel,
    text: Any,
    data: DataLike | None,
    limit: int | None,
    seed: int,
    hooks: Hooks,
    template: str | Sequence[str] | None,
    by: str | Sequence[str] | None,
    **asked: Any,
) -> tuple[list[Target], dict[str, Any], dict[str, Any]]:
    """The target of one text, which `asked` describes, or those of the data.

    With them come the fields of `Explanation`, and those of `MeanOverRows`.
    """
    check_one_input(text, data, **asked)
    templates = templates_for(data, template)
    if data is None:
        targets = [resolve_target(wb, text, hooks=hooks, **asked)]
        named = naming(targets[0])
    else:
        targets, explained = read_targets(wb, data, limit, seed, hooks, templates, asked["target"])
        named = naming_rows(targets[0], explained)
    warn_of_limits(wb, targets)
    return targets, named, from_rows(targets, map(question_of, targets), by, "inputs")


def templates_for(data: object, *given: str | Sequence[str] | None) -> Templates:
    if (templates := Templates.of(*given)) and data is None:
        raise BertologyError("A template is filled from the rows of a table. Give that as data= (--data FILE).")
    return templates


def note_joined(prompts: Sequence[Prompt], masks: Iterable[tuple[Alignment, int]]) -> None:
    """Cells lose the spaces round them, so `{context}[MASK]` is seldom what it seems."""
    ends = (text_before(text, mask)[-1:] for text, mask in masks)
    if joined := [
        prompt.source
        for prompt, end in zip(prompts, ends, strict=True)
        if end.isalnum() and end < _SPACED_SCRIPTS_END and prompt.target and not prompt.target.startswith("##")
    ]:
        notify(
            f"In {len(joined)} of the texts there is no space before the [MASK], so the target was read as the rest of "
            f"the word before it. First: {joined[0]}."
        )


def note_cuts(wb: LoadedModel, output: str, inputs: Sequence[Sequence[Alignment]]) -> None:
    """One notice for all rows that were cut quietly."""
    if output in ("token", "span"):  # these are read in windows
        return
    most = length_limit(wb, output)
    tokenizer = wb.checkpoint.sentence_encoder.tokenizer if reads_as_sentence(wb, output) else wb.tokenizer

    def is_cut(row: Alignment) -> bool:
        return len(row) == most and len(tokenizer.encode(*row.texts)) > most

    if cut := [rows[0].texts[0] for rows in inputs if any(map(is_cut, rows))]:
        notify(f"{len(cut)} of {len(inputs)} inputs were cut to the model's {most} tokens. First: {cut[0][:60]!r}.")


def describe_prompts(prompts: Sequence[Prompt], targets: Sequence[Target]) -> str:
    """What to call the rows' number. Rows for which it is something else are counted in a notice."""
    if targets[0].output != SIMILARITY and targets[0].is_number and len({one.description for one in targets}) == 1:
        return targets[0].description
    for name, instead in (("target", "the model's own prediction stands in"), ("foil", "nothing is subtracted")):
        lacking = [prompt.source for prompt in prompts if not getattr(prompt, name)]
        if 0 < len(lacking) < len(prompts):
            notify(f"{len(lacking)} of {len(prompts)} rows have no {name}, so {instead} there. First: {lacking[0]}.")
    if targets[0].output == SIMILARITY:
        return "cosine(similar_to)" + " - cosine(foil)" * any(prompt.foil for prompt in prompts)
    if targets[0].is_number:
        return "predicted target" + " - predicted foil" * any(prompt.foil for prompt in prompts)
    first = "logit(target)" if any(prompt.target for prompt in prompts) else "logit(own prediction)"
    return first + " - logit(foil)" * any(prompt.foil for prompt in prompts)


def prompt_targets(
    wb: LoadedModel, prompts: Sequence[Prompt], hooks: Hooks, function: TargetFunction | None = None
) -> tuple[list[Prompt], list[Target]]:
    """The prompts whose words the model can predict, and their targets.

    All rows are read at one head: among rows with a [MASK], a pair without one is a mistake, not next-sentence.
    """
    if function or any(prompt.similar_to for prompt in prompts):
        return list(prompts), _reading_targets(wb, prompts, function)
    outputs = {default_output(wb, prompt.text, prompt.pair, prompt.target) for prompt in prompts}
    output = outputs.pop() if len(outputs) == 1 else "masked_word"
    targets, reasons = {}, []
    for at, row in enumerate(prompts):
        with located(row.source):
            try:
                target = resolve_target(wb, row.text, row.pair, row.target, row.foil, None, output, hooks, quiet=True)
            except UnfitWordError as error:
                reasons.append(f"{row.source}: {error}")
                continue
        targets[at] = replace(target, extra=row.extra, slots=row.fillings[0].slots if row.fillings else ())
    if not targets:
        raise BertologyError(reasons[0])
    fault = "a target or foil that is unknown to the model, or has not one piece for each [MASK]"
    kept = without_rows(prompts, lambda at: at not in targets, fault)
    prompts, found = [prompts[at] for at in kept], [targets[at] for at in kept]
    if output == "masked_word":
        note_joined(prompts, ((target.rows[0], target.terms[0].masks[0]) for target in found))
    return prompts, found


def _reading_targets(wb: LoadedModel, prompts: Sequence[Prompt], function: TargetFunction | None) -> list[Target]:
    if function:
        if unused := [name for name in ("target", "foil", "similar_to") if any(getattr(p, name) for p in prompts)]:
            notify(f"The target function is what is explained, so the rows' own {' and '.join(unused)} went unused.")
    elif lacking := [prompt.source for prompt in prompts if not prompt.similar_to]:
        raise BertologyError(f"{lacking[0]}: there is no similar_to, which other rows have.")
    readings = [] if function else similarities(wb, [(str(prompt.similar_to), prompt.foil) for prompt in prompts])
    targets = []
    for at, row in enumerate(prompts):
        with located(row.source):
            if function:
                target = function_target(wb, row.text, row.pair, function, quiet=True)
            else:
                refuse_beside("similar_to", target=row.target, pair=row.pair)
                target = similarity_target(wb, row.text, readings[at], quiet=True)
        slots = row.fillings[0].slots if row.fillings else ()
        if row.pair is None and reads_as_sentence(wb, target.output):  # the encoder's prompt stands before them
            moved = len(wb.checkpoint.sentence_encoder.prompt)
            slots = tuple(slot._replace(start=slot.start + moved, end=slot.end + moved) for slot in slots)
        targets.append(replace(target, extra=row.extra, slots=slots))
    return targets


def pair_targets(wb: LoadedModel, pairs: Sequence[MinimalPair]) -> list[Target]:
    """Each pair with its differing pieces masked, and the good ones contrasted with the bad (as Goldberg 2019)."""

    def target(pair: MinimalPair) -> Target | None:
        good, bad = fit(wb, pair.good), fit(wb, pair.bad)
        changed = differences(good, bad)
        if not changed or len({good.word_of[at] for at in changed}) > 1:
            return None
        if any(wb.tokenizer.unk_id in (good.ids[at], bad.ids[at]) for at in changed):
            return None
        if wb.config.autoregressive and (len(changed) > 1 or not changed[0]):
            return None
        outcome, foil = (
            Outcome(row.words[row.word_of[changed[0]]], tuple(Logit(at, row.ids[at]) for at in changed))
            for row in (good, bad)
        )
        return Target("masked_word", (masked(wb, good, changed),), outcome, foil, extra=pair_columns(pair))

    why = "sentences that do not differ in just one known word, of as many pieces in both"
    if wb.config.autoregressive:
        why = "sentences that do not differ in just one piece, after their first"
        notify(
            "A left-to-right model sees only what comes before the word in which a pair differs. Where the evidence "
            "comes after it, as in 'this/these dog', this measures no grammar. `score_pairs` reads whole sentences."
        )
    return keep_usable(pairs, target, "pairs", why)


def pair_columns(pair: MinimalPair) -> Extra:
    named = {"phenomenon": pair.phenomenon or pair.paradigm or "pairs", "paradigm": pair.paradigm or "pairs"}
    return {**named, **pair.extra}


def differences(a: Alignment, b: Alignment) -> list[int]:
    """Where two texts of equal length differ; nowhere if their lengths do."""
    return [at for at in range(len(a)) if a.ids[at] != b.ids[at]] if len(a) == len(b) else []


def masked(wb: LoadedModel, alignment: Alignment, positions: Sequence[int]) -> Alignment:
    tokens = tuple(MASK if at in positions else token for at, token in enumerate(alignment.tokens))
    return replace(alignment.with_ids(dict.fromkeys(positions, wb.tokenizer.mask_id)), tokens=tokens)


def ordinary_positions(wb: LoadedModel, alignment: Alignment) -> list[int]:
    """The tokens that are worth predicting."""
    special = wb.tokenizer.special_ids.values()
    return [at for at, piece in enumerate(alignment.ids) if at and piece not in special]  # nothing predicts a first


def keep_usable(records: Sequence[T], make: Callable[[T], U | None], noun: str, fault: str) -> list[U]:
    """`make` of each record. Those for which it gives None are counted in a notice."""
    made = [make(record) for record in records]
    if skipped := [record for record, item in zip(records, made, strict=True) if item is None]:
        first = getattr(skipped[0], "source", "") or repr(skipped[0])[:120]
        if len(skipped) == len(records):
            raise BertologyError(f"None of the {len(records)} {noun} can be used: they have {fault}. First: {first}.")
        notify(f"{len(skipped)} of {len(records)} {noun} were left out: they have {fault}. First: {first}.")
    return [item for item in made if item is not None]


def _masked_at_random(wb: LoadedModel, prompt: Prompt, generator: random.Random) -> Target | None:
    wb.model.require("masked_word")
    alignment = fit(wb, prompt.text)
    if not (positions := ordinary_positions(wb, alignment)):
        return None
    at = generator.choice(positions)
    outcome = Outcome(alignment.tokens[at], (Logit(at, alignment.ids[at]),))
    return Target("masked_word", (masked(wb, alignment, [at]),), outcome, extra=prompt.extra)
