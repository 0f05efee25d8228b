"""From a user's `target` and `foil` to the logits that they mean, for every kind of output head."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import torch.nn.functional as F

from bertology.model.errors import BertologyError, notify
from bertology.model.finetuning.tasks import gives_numbers
from bertology.model.hooks import Hooks
from bertology.model.records import Question
from bertology.model.text.alignment import Alignment
from bertology.model.text.fitting import truncate
from bertology.workbench.core.loaded import LoadedModel, encode_cut, encode_whole, note_unknown
from bertology.workbench.core.sentences import note_metric, sentence_encoder, sentence_vectors, whole_sentence
from bertology.workbench.core.targets.outcomes import OUTCOMES, Asked, Name, next_sentence_labels
from bertology.workbench.core.targets.readings import FUNCTION, SIMILARITY, Similarity, TargetFunction, UserFunction
from bertology.workbench.core.targets.target import Logit, Outcome, Target
from bertology.workbench.core.task_data import encoder_for

Pair: TypeAlias = str | Sequence[str] | None  # a second text; for a multiple-choice model, the choices


def resolve_target(
    wb: LoadedModel,
    text: str | Sequence[str],
    pair: Pair = None,
    target: Name | TargetFunction = None,
    foil: Name = None,
    position: Name = None,
    output: str | None = None,
    hooks: Hooks = None,
    *,
    similar_to: str | None = None,
    quiet: bool = False,
) -> Target:
    """Without `target`, it is the model's own top prediction under `hooks`. `quiet` is that of `encode_rows`."""
    if similar_to is not None:
        refuse_beside("similar_to", target=target, pair=pair, position=position, output=output)
        (reading,) = similarities(wb, [(similar_to, foil)])
        return similarity_target(wb, text, reading, quiet=quiet)
    if callable(target):
        refuse_beside("A target function", foil=foil, position=position, output=output)
        return function_target(wb, text, pair, target, quiet=quiet)
    output = output or default_output(wb, text, pair, target)
    wb.model.require(output)
    output = "masked_word" if output == "next_word" else output  # the word at a gap, read at the token before it
    rows, windows = encode_rows(wb, output, text, pair, quiet=quiet)
    if position is not None and output not in ("masked_word", "replaced", "token", "span"):
        raise BertologyError(f"The {output} head reads the whole text, so it takes no position or word.")
    is_number, labels = output == "sequence" and gives_numbers(wb.config), wb.config.labels
    if is_number and len(labels) == 1 and (foil is not None or target not in (None, *labels)):
        raise BertologyError("This model predicts one number, so it takes no target or foil.")
    if is_number and len(labels) > 1 and target is None:  # the largest of them is no answer of the model's
        raise BertologyError(
            f"This model predicts several numbers: {', '.join(labels)}. Name one with --target, "
            "or in data with a column `target`."
        )

    outcomes = OUTCOMES[output](Asked(wb, output, rows, target, position, hooks, windows))
    outcome = outcomes.top() if target is None else outcomes.named(target)
    other = None if foil is None else outcomes.named(foil)
    if other and (other.cells, other.row) == (outcome.cells, outcome.row):
        why = "the model's own prediction" if target is None else f"the target {outcome.name!r}"
        raise BertologyError(f"The foil {other.name!r} is the same as {why}, so their difference is always 0.")
    if len(windows) == 1:
        return Target(output, rows, outcome, other, outcomes.place, is_number)
    window = windows[outcomes.window(outcome, other)]
    notify(
        f"An input of more than {len(windows[0])} tokens is read in windows, as by `evaluate`. "
        "What is explained is the window that gives the answer."
    )

    def moved(side: Outcome) -> Outcome:
        return replace(side, cells=tuple(Logit(window.index(at), column) for at, column in side.cells))

    inside = (rows[0].select(window),)
    return Target(output, inside, moved(outcome), other and moved(other), outcomes.place, window=tuple(window))


def refuse_beside(what: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise BertologyError(f"{what} says what is explained, so it takes no {given[0]}.")


def similarities(wb: LoadedModel, others: Sequence[tuple[str, Name]]) -> list[Similarity]:
    """One for each other text with its foil. A text that comes again is read once."""
    if numbers := [foil for _, foil in others if not isinstance(foil, str | None)]:
        raise BertologyError(f"Beside similar_to, the foil is another text, not {numbers[0]!r}.")
    asked = [(other,) if foil is None else (other, str(foil)) for other, foil in others]
    distinct = list(dict.fromkeys(text for texts in asked for text in texts))
    if not all(map(str.strip, distinct)):
        raise BertologyError("The text to compare with is empty.")
    units = dict(zip(distinct, F.normalize(sentence_vectors(wb, distinct), dim=-1), strict=True))
    note_metric(wb)
    encoder = wb.checkpoint.sentence_encoder
    return [Similarity(texts, units[texts[0]] - sum(units[foil] for foil in texts[1:]), encoder) for texts in asked]


def similarity_target(wb: LoadedModel, text: str | Sequence[str], reading: Similarity, *, quiet: bool) -> Target:
    other, *foil = (Outcome(name, ()) for name in reading.texts)
    if foil and len({reading.encoder.tokenizer.encode(name).ids for name in reading.texts}) == 1:
        raise BertologyError(f"The foil {foil[0].name!r:.60} is read as similar_to is, so the difference is always 0.")
    rows, _ = encode_rows(wb, SIMILARITY, text, None, quiet=quiet)
    return Target(SIMILARITY, rows, other, foil[0] if foil else None, is_number=True, reading=reading)


def function_target(
    wb: LoadedModel, text: str | Sequence[str], pair: Pair, function: TargetFunction, *, quiet: bool
) -> Target:
    rows, _ = encode_rows(wb, FUNCTION, text, pair, quiet=quiet)
    reading = UserFunction(function, tuple(rows[0].find(wb.tokenizer.mask_id)))
    return Target(FUNCTION, rows, Outcome(reading.name, ()), is_number=True, reading=reading)


def reads_as_sentence(wb: LoadedModel, output: str) -> bool:
    """A function may read the sentence vector, so a sentence encoder reads its text as it would for that."""
    return output == SIMILARITY or (output == FUNCTION and wb.checkpoint.is_sentence_encoder)


def length_limit(wb: LoadedModel, output: str) -> int:
    if reads_as_sentence(wb, output):
        return wb.checkpoint.sentence_encoder.max_length
    return encoder_for(wb, (wb.config.task or output) if output == FUNCTION else output).max_length


def _encode_for_reading(wb: LoadedModel, output: str, text: str | Sequence[str], pair: Pair, quiet: bool) -> Alignment:
    if output == SIMILARITY:
        refuse_beside("similar_to", pair=pair)
    if not isinstance(pair, str | None):
        raise BertologyError("A target function reads one input, so its pair is one text, not a list of choices.")
    if pair is None and reads_as_sentence(wb, output):
        whole = whole_sentence(sentence_encoder(wb), text)
    else:
        whole = encode_whole(wb.tokenizer, text, pair)
    if len(whole) > (limit := length_limit(wb, output)) and not quiet:
        notify(f"The input has {len(whole)} tokens and was cut to {limit}, the most that the model reads.")
    return truncate(whole, limit)


def fit(wb: LoadedModel, text: str | Sequence[str], pair: str | None = None) -> Alignment:
    """`wb.encode` for a row of a file: a cut gets no notice here, since `corpus.note_cuts` counts them all."""
    return truncate(encode_whole(wb.tokenizer, text, pair), wb.config.max_length)


def encode_rows(
    wb: LoadedModel, output: str, text: str | Sequence[str], pair: Pair, *, quiet: bool = False
) -> tuple[tuple[Alignment, ...], list[list[int]]]:
    """The inputs that this head takes, and the windows on the first. With `quiet`, a cut gets no notice."""
    if output in (SIMILARITY, FUNCTION):
        row = _encode_for_reading(wb, output, text, pair, quiet)
        return (row,), row.windows(len(row))
    if output == "choice":
        if pair is None or isinstance(pair, str) or len(pair) < 2:
            raise BertologyError("A multiple-choice model needs two choices or more: pair=[...], or --choice for each.")
    elif not (pair is None or isinstance(pair, str)):
        raise BertologyError(f"Choices need a multiple-choice model; the {output} head takes one second text.")
    elif pair is None and output == "next_sentence":
        raise BertologyError("Next-sentence prediction needs a second text as the pair.")
    seconds: Sequence[str | None] = [pair] if pair is None or isinstance(pair, str) else pair
    with encoder_for(wb, output) as encoder:
        limit = encoder.max_length
        if output == "span":
            if not (isinstance(text, str) and isinstance(pair, str)):
                raise BertologyError("An answer span needs the question as the text and the passage as the pair.")
            passage = encoder.question(Question(text, pair))
            return (passage.alignment,), passage.windows
    if output == "token" and pair is None:
        whole = encode_whole(wb.tokenizer, text)
        return (whole,), whole.windows(limit)
    rows = tuple(
        truncate(encode_whole(wb.tokenizer, text, second), limit)
        if quiet
        else encode_cut(wb.tokenizer, text, second, limit)
        for second in seconds
    )
    return rows, rows[0].windows(limit)


def warn_of_limits(wb: LoadedModel, targets: Sequence[Target]) -> None:
    """What makes an explanation mean less than it seems to."""
    note_unknown(wb, (row for target in targets for row in target.rows))


def default_output(wb: LoadedModel, text: str | Sequence[str], pair: Pair, target: Name) -> str:
    outputs = wb.config.outputs
    if wb.config.task:
        return wb.config.task
    if outputs and not wb.config.predicts_words:
        return outputs[0]
    if "next_sentence" in outputs and isinstance(text, str) and isinstance(pair, str):
        masked = wb.tokenizer.mask_id in wb.tokenizer.encode(text, pair).ids
        if not masked and target in (None, *next_sentence_labels(wb.config)):
            return "next_sentence"
    return "masked_word"
