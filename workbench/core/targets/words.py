"""Words for a [MASK]: which masks are meant, and which pieces a word has in that place."""

import re
from collections.abc import Sequence

from bertology.model.errors import BertologyError
from bertology.model.text.alignment import Alignment
from bertology.model.text.gaps import GAP_ID
from bertology.model.text.scripts import join_pieces
from bertology.model.text.tokenizer import MASK, Tokenizer
from bertology.model.text.unknown import watching_unknown
from bertology.workbench.core.targets.target import Logit, Outcome


class UnfitWordError(BertologyError):
    """A word that one model cannot predict at a mask, though another may. Over a table, its row is left out."""


def mask_positions(alignment: Alignment, tokenizer: Tokenizer) -> list[int]:
    if masks := alignment.find(tokenizer.mask_id):
        return masks
    if tokenizer.mask_id in tokenizer.encode(*alignment.texts).ids:
        raise BertologyError(f"The [MASK] lies beyond the model's {len(alignment)} tokens. Shorten the text.")
    raise BertologyError(
        "The text has no [MASK], so there is no word to predict. Write [MASK] in place of the word, in capitals."
    )


def choose_masks(tokenizer: Tokenizer, alignment: Alignment, position: int | str | None) -> list[int]:
    """The mask at `position`; else all of them, if they stand together and so hide one word or phrase."""
    masks = mask_positions(alignment, tokenizer)
    listed = ", ".join(map(str, masks))
    if position is not None:
        if position not in masks:
            raise BertologyError(f"There is no [MASK] at position {position!r}. Counting tokens from 0, use: {listed}.")
        return [int(position)]
    if masks[-1] - masks[0] >= len(masks):
        raise BertologyError(
            f"The text has {len(masks)} [MASK]s. Say which one to explain by its position: one of {listed}."
        )
    return masks


def word_pieces(tokenizer: Tokenizer, alignment: Alignment, mask: int, word: str) -> tuple[int, ...]:
    """What the model would have to predict from this mask on. Nothing, if it does not know the word."""
    pieces = _pieces_in_place(tokenizer, alignment, mask, word.strip())
    return () if tokenizer.unk_id in pieces else tuple(pieces)


def unknown_word(word: str) -> str:
    return f"{word!r} is not in this model's vocabulary, so the model cannot predict it."


def text_before(alignment: Alignment, mask: int) -> str:
    return alignment.texts[alignment.segments[mask]][: alignment.offsets[mask][0]]


def word_outcome(tokenizer: Tokenizer, alignment: Alignment, masks: Sequence[int], word: object) -> Outcome:
    if not isinstance(word, str) or not word.strip():
        raise BertologyError(f"A target or foil for a [MASK] must be a word, not {word!r}.")
    word = word.strip()
    if not (pieces := word_pieces(tokenizer, alignment, masks[0], word)):
        raise UnfitWordError(unknown_word(word))
    if len(pieces) != len(masks):
        shown = ", ".join(map(tokenizer.label, pieces))
        advice = f"Write {len(pieces)} [MASK]{'s in a row' * (len(pieces) > 1)} for it"
        if len(pieces) == 1:
            advice += f", or say which to explain by its position: one of {', '.join(map(str, masks))}"
        elif len(masks) == 1:
            advice += ", or choose a word of one piece"
        raise UnfitWordError(
            f"In this place {word!r} is {len(pieces)} piece{'s' * (len(pieces) > 1)} ({shown}), and there "
            f"{'is 1 [MASK]' if len(masks) == 1 else f'are {len(masks)} [MASK]s'}. {advice}. "
            "A target and its foil need equally many pieces."
        )
    return Outcome(word, tuple(map(Logit, masks, pieces)))


def piece_outcome(tokenizer: Tokenizer, alignment: Alignment, masks: Sequence[int], pieces: Sequence[int]) -> Outcome:
    name = join_pieces(map(tokenizer.label, pieces))
    if not tokenizer.is_wordpiece and not re.match(r"[\w\s]", text_before(alignment, masks[0])[-1:]):
        name = name.removeprefix("##")  # a text's first word has no space before it, nor has one after a quote mark
    return Outcome(name, tuple(map(Logit, masks, pieces)))


def _pieces_in_place(tokenizer: Tokenizer, alignment: Alignment, mask: int, word: str) -> list[int]:
    """The word is read after the text before the mask, so in RoBERTa it gets its leading space, or none."""
    if word.startswith("##") and len(word) > 2:
        piece = tokenizer.backend.token_to_id(word if tokenizer.is_wordpiece else word[2:])
        return [] if piece is None else [piece]
    start, before = alignment.offsets[mask][0], text_before(alignment, mask)
    with watching_unknown(None):
        filled = tokenizer.encode(before + word)
    # An empty span at `start` is a piece that holds only the word's leading space.
    inside = [
        at
        for at, (first, last) in enumerate(filled.offsets)
        if not filled.special[at] and (last > start or first == last == start)
    ]
    if inside and filled.offsets[inside[0]][0] < start:
        raise BertologyError(
            f"{word!r} merges with the text before the [MASK] into the piece {filled.tokens[inside[0]]!r}. "
            f"Mask that whole piece, or write ##{word} for the piece that continues a word."
        )
    if tokenizer.mask_id == GAP_ID:  # whatever space a gap does not take is part of the context
        with watching_unknown(None):
            context = len(tokenizer.encode(before + MASK).body) - 1
        return [filled.ids[at] for at in filled.body[context:]]
    # Of several spaces before it, the mask swallows all, and the word has only the last.
    while len(inside) > 1 and before[-2:].isspace() and len(before) > 1 and filled.offsets[inside[0]][1] == start:
        inside.pop(0)
    return [filled.ids[at] for at in inside]
