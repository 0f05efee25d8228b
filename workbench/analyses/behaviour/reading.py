"""Predictions read off a trace, with no further pass through the encoder."""

from collections.abc import Sequence
from contextlib import suppress

import pandas as pd
import torch
from torch import Tensor

from bertology.model.errors import BertologyError, check_count
from bertology.model.sites import hidden_site
from bertology.model.text.alignment import Alignment
from bertology.model.text.gaps import GAP_ID
from bertology.model.text.scripts import continues, is_in_word, space_between
from bertology.model.text.tokenizer import MASK, Tokenizer
from bertology.model.text.unknown import watching_unknown
from bertology.workbench.analyses.behaviour.predictions import LayerPredictions, MaskPredictions, NextSentence
from bertology.workbench.core.declaration import recorded
from bertology.workbench.core.forward import ForwardPass, gap_readers
from bertology.workbench.core.targets.outcomes import note_sentence_order
from bertology.workbench.core.targets.words import mask_positions, word_outcome

Words = str | Sequence[str]


@recorded
def read_masks(trace: ForwardPass, *, top: int = 5, words: Words = ()) -> MaskPredictions:
    """The `top` likeliest pieces at each [MASK], and any `words` besides.

    >>> wb.run("The keys by the cabinet [MASK] here.").fill_mask(top=3, words=["is"])
    """
    trace.workbench.model.require("masked_word")
    positions = mask_positions(trace.alignment, trace.workbench.tokenizer)
    return mask_predictions(trace.workbench.tokenizer, trace.alignment, gap_logits(trace, positions), top, words)


def gap_logits(trace: ForwardPass, positions: list[int]) -> Tensor:
    """(positions, vocabulary)."""
    head = "next_word" if trace.workbench.config.autoregressive else "masked_word"
    return trace.outputs[head][gap_readers(trace, positions)]


@recorded
@torch.no_grad()
def read_layers(
    trace: ForwardPass, *, top: int = 5, words: Words = (), position: int | None = None
) -> LayerPredictions:
    """The masked-word head applied to every layer's hidden state (the logit lens).

    In a pre-norm model each goes through the final norm first. A left-to-right one predicts the word after `position`.

    top: how many of the last layer's likeliest pieces to follow through the layers.
    words: words to follow as well, however unlikely they are.
    position: the token position, from 0, at which each layer is read. By default the [MASK].

    >>> wb.run("The keys by the cabinet [MASK] here.").predict_by_layer(top=2, words=["is"])
    """
    wb, text = trace.workbench, trace.alignment
    wb.model.require("masked_word")
    check_count("top", top, 1)
    if position is None:
        position, *others = mask_positions(text, wb.tokenizer)
        if others:
            raise BertologyError(f"The text has masks at positions {[position, *others]}. Choose one as the position.")
    elif not 0 <= position < len(text):
        raise BertologyError(f"No position {position}: the text's tokens are numbered 0 to {len(text) - 1}.")
    read = gap_readers(trace, [position])[0] if text.ids[position] == wb.tokenizer.mask_id else position
    if GAP_ID in text.ids[:read]:
        raise BertologyError("A left-to-right model cannot look past a gap. Choose a position up to the first [MASK].")
    states = [trace[hidden_site(layer, wb.config)][read] for layer in range(wb.config.layers + 1)]
    hidden = torch.stack(states).to(wb.model.dtype)
    if wb.model.final_norm is not None:
        hidden[:-1] = wb.model.final_norm(hidden[:-1])
    logits = wb.model.decode("masked_word", hidden).float().cpu()

    place = text, position  # of the word that is predicted
    if wb.config.autoregressive and read == position:
        with watching_unknown(None):
            before = text.texts[text.segments[read]][: text.offsets[read][1]]
            gap = wb.tokenizer.encode(f"{before} {MASK}" if before else MASK)
        place = gap, gap.find(wb.tokenizer.mask_id)[-1]
    elif words and text.special[position]:
        raise BertologyError(f"Position {position} is {text.tokens[position]}, where no word can stand.")
    asked = [_pieces_of(wb.tokenizer, place[0], [place[1]], word)[0] for word in _listed(words)]
    final = logits[-1].topk(min(top, logits.shape[1])).indices.tolist()
    followed = list(dict.fromkeys([*asked, *final]))
    pieces = list(dict.fromkeys([*followed, *logits.argmax(1).tolist()]))
    return LayerPredictions(
        text=" ".join(text.texts),
        position=position,
        words=tuple(_label(wb.tokenizer, *place, piece) for piece in pieces),
        piece_ids=tuple(pieces),
        probabilities=logits.softmax(-1)[:, pieces].numpy(),
        ranks=torch.stack([_ranks(row, pieces) for row in logits]).numpy(),
        followed=len(followed),
    )


@recorded
def read_next_sentence(trace: ForwardPass) -> NextSentence:
    """The probability that the second text of the pair follows the first.

    >>> wb.run("A frog swims.", "The ducks are wet.").next_sentence()
    """
    follows, random = trace.outputs["next_sentence"].detach()
    if len(trace.alignment.texts) != 2:
        raise BertologyError("Next-sentence prediction needs a pair of texts.")
    note_sentence_order(trace.workbench.config)
    text, pair = trace.alignment.texts
    return NextSentence(
        text=text,
        pair=pair,
        probability=(follows - random).cpu().double().sigmoid().item(),
        log_odds=(follows - random).item(),
        provenance={"sentence_order": trace.workbench.config.sentence_order},
    )


def mask_predictions(tokenizer: Tokenizer, text: Alignment, logits: Tensor, top: int, words: Words) -> MaskPredictions:
    """From the logits at each of a text's masks: (masks, vocabulary)."""
    check_count("top", top, 1)
    rows, best, positions = [], {}, text.find(tokenizer.mask_id)
    asked = [_pieces_of(tokenizer, text, positions, word) for word in _listed(words)]
    for mask, (position, row) in enumerate(zip(positions, logits.detach().cpu(), strict=True)):
        likeliest = row.topk(min(top, len(row))).indices.tolist()
        pieces = sorted(dict.fromkeys(likeliest + [word[mask] for word in asked]), key=lambda piece: -row[piece].item())
        best[position] = pieces[0]
        numbers = zip(_ranks(row, pieces).tolist(), row.softmax(-1)[pieces].tolist(), row[pieces].tolist(), strict=True)
        rows += [
            (mask, position, rank, _label(tokenizer, text, position, piece), piece, probability, logit)
            for piece, (rank, probability, logit) in zip(pieces, numbers, strict=True)
        ]
    columns = ["mask", "position", "rank", "word", "piece_id", "probability", "logit"]
    return MaskPredictions(
        text=" ".join(text.texts),
        filled=_filled(tokenizer, text, best),
        predictions=pd.DataFrame(rows, columns=columns),
    )


def _pieces_of(tokenizer: Tokenizer, text: Alignment, positions: list[int], word: str) -> list[int]:
    """A word's piece at each position: spread over them if they adjoin and it has that many, else whole at each."""
    if positions[-1] - positions[0] == len(positions) - 1 > 0:
        with suppress(BertologyError):
            return [cell.column for cell in word_outcome(tokenizer, text, positions, word).cells]
    return [word_outcome(tokenizer, text, [position], word).cells[0].column for position in positions]


def _label(tokenizer: Tokenizer, text: Alignment, position: int, piece: int) -> str:
    """A byte-level vocabulary puts no space before a text's first word, which is not a later piece for that."""
    label = tokenizer.label(piece)
    opens_text = position > 0 and text.special[position - 1]
    return label.removeprefix("##") if opens_text and not tokenizer.is_wordpiece else label


def _filled(tokenizer: Tokenizer, text: Alignment, pieces: dict[int, int]) -> str:
    filled, taken = [""] * len(text.texts), [0] * len(text.texts)  # for each text: so far, and up to which character
    for position, piece in sorted(pieces.items()):
        (start, end), segment = text.offsets[position], text.segments[position]
        typed, label = text.texts[segment][taken[segment] : start], tokenizer.label(piece)
        before = filled[segment] + typed
        if continues(label) and is_in_word(label[2]):
            before, label = before.rstrip(), label[2:]
        elif is_in_word(label[:1]) and (is_in_word(before[-1:]) or position - 1 in pieces):
            before = before.rstrip() + space_between(before.rstrip(), label)
        filled[segment], taken[segment] = before + label, end
    return " ".join(done + whole[end:] for done, whole, end in zip(filled, text.texts, taken, strict=True))


def _ranks(logits: Tensor, pieces: list[int]) -> Tensor:
    return 1 + len(logits) - torch.searchsorted(logits.sort().values, logits[pieces], right=True)


def _listed(words: Words) -> Sequence[str]:
    return [words] if isinstance(words, str) else words
