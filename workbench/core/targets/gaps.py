"""A row's text with one gap, and the pieces that its target and foil have there."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from bertology.model.errors import BertologyError, located, notify
from bertology.model.text.alignment import Alignment
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.targets.prompts import Prompt
from bertology.workbench.core.targets.resolve import fit
from bertology.workbench.core.targets.rows import row_of
from bertology.workbench.core.targets.words import mask_positions, text_before, unknown_word, word_outcome, word_pieces

Pieces = tuple[int, ...]

SKIP = 'multi_piece="skip" (--multi-piece skip) leaves such rows out.'
NOT_ONE_PIECE = "a target or foil that is not one piece of the vocabulary"


class Gap(NamedTuple):
    text: Alignment  # with one mask, at `position`
    position: int
    words: tuple[Pieces, ...]  # the target, and any foil; empty for a word that the model does not know

    @property
    def is_one_piece(self) -> bool:
        return all(len(word) == 1 for word in self.words)


def gap_of(wb: LoadedModel, prompt: Prompt, *, known: bool = True) -> Gap:
    """Masks in a row are one gap, and must be as many as its words have pieces. `known` refuses an unknown word."""
    tokenizer, words = wb.tokenizer, [word for word in (prompt.target, prompt.foil) if word]
    with located(prompt.source):
        text = fit(wb, prompt.text, cast(str | None, prompt.pair))
        first, *_ = masks = mask_positions(text, tokenizer)
        if len(text) == wb.config.max_length and masks_in(wb, prompt) > len(masks):
            raise BertologyError(f"A [MASK] lies beyond the model's {len(text)} tokens. Shorten the text.")
        if masks[-1] - first >= len(masks):
            raise BertologyError(f"The text has {len(masks)} [MASK]s, and a row can be scored at only one.")
        pieces = tuple(word_pieces(tokenizer, text, first, word) for word in words)
        for word, own in zip(words, pieces, strict=True):
            if known and not own:
                raise BertologyError(f"{unknown_word(word)} {SKIP}")
            if known and len(masks) > 1:
                word_outcome(tokenizer, text, masks, word)
        if len(pieces) == 2 and pieces[0] and pieces[0] == pieces[1]:
            raise BertologyError(
                f"The foil {words[1]!r} is the same as the target {words[0]!r}, so their difference is always 0."
            )
    if len(masks) > 1:
        text = text.select([at for at in range(len(text)) if at not in masks[1:]])
    return Gap(text, first, pieces)


def masks_in(wb: LoadedModel, prompt: Prompt) -> int:
    spellings = {"[MASK]", wb.tokenizer.piece(wb.tokenizer.mask_id)}
    return sum(text.count(mask) for text in (prompt.text, prompt.pair) if isinstance(text, str) for mask in spellings)


def note_joined(prompts: Sequence[Prompt], gaps: Sequence[Gap]) -> None:
    """Cells lose the spaces round them, so `{context}[MASK]` is seldom what it seems."""
    ends = (text_before(gap.text, gap.position)[-1:] for gap in gaps)
    joined = [
        prompt.source
        for prompt, end in zip(prompts, ends, strict=True)
        if end.isalnum() and end < "\u0590" and not (prompt.target or "").startswith("##")  # scripts with spaces
    ]
    if joined:
        notify(
            f"In {len(joined)} of the texts there is no space before the [MASK], so the target was read as the rest of "
            f"the word before it. First: {joined[0]}."
        )


def without_rows(prompts: Sequence[Prompt], is_faulty: Callable[[int], bool], fault: str) -> list[int]:
    """The places of the prompts that stay. A row goes with all its templates, so that they have the same items."""
    gone = {row_of(prompt): prompt.source for at, prompt in enumerate(prompts) if is_faulty(at)}
    count, first = len({*map(row_of, prompts)}), next(iter(gone.values()), "")
    if len(gone) == count:
        raise BertologyError(f"None of the {count} rows can be used: they have {fault}. First: {first}.")
    if gone:
        notify(f"{len(gone)} of {count} rows were left out: they have {fault}. First: {first}.")
    return [at for at, prompt in enumerate(prompts) if row_of(prompt) not in gone]
