"""A row's text with one gap, and the pieces that its target and foil have there."""

from typing import NamedTuple, cast

from bertology.model.errors import BertologyError, located
from bertology.model.text.alignment import Alignment
from bertology.model.text.tokenizer import MASK
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.targets.prompts import Prompt
from bertology.workbench.core.targets.resolve import fit
from bertology.workbench.core.targets.words import mask_positions, unknown_word, word_outcome, word_pieces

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
        if len(text) == wb.config.max_length and _masks_in(wb, prompt) > len(masks):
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


def _masks_in(wb: LoadedModel, prompt: Prompt) -> int:
    spellings = {MASK, wb.tokenizer.piece(wb.tokenizer.mask_id)}
    return sum(text.count(mask) for text in (prompt.text, prompt.pair) if isinstance(text, str) for mask in spellings)
