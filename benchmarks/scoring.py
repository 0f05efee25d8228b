"""Pseudo-log-likelihood and cloze. The peers compute logits at the mask alone."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from benchmarks import models
from benchmarks.race import Race, within
from bertology.workbench import read_conllu, read_minimal_pairs

Question = tuple[Sequence[int], int]  # the ids of a text, and the position of the piece to mask and score


def _at_mask(model: Any, ids: Tensor, mask: Tensor, positions: Tensor, pieces: Tensor) -> list[Tensor]:
    hidden = model.bert(ids, mask).last_hidden_state
    hidden = hidden.gather(1, positions[:, None, None].expand(-1, 1, hidden.shape[-1]))[:, 0]
    return [model.cls(hidden).log_softmax(-1).gather(1, pieces[:, None])[:, 0]]


def _answers(questions: list[Question], run: models.Runner, tokens: int) -> np.ndarray:
    tokenizer, found = models.tokenizer(), np.zeros(len(questions))
    for chosen in models.sorted_batches([len(ids) for ids, _ in questions], tokens):
        ids, mask = models.padded([questions[index][0] for index in chosen], tokenizer.pad_token_id)
        cells = np.arange(len(chosen)), np.array([questions[index][1] for index in chosen])
        pieces, ids[cells] = ids[cells], tokenizer.mask_token_id
        found[chosen] = run(ids, mask, cells[1], pieces)[0]
    return found


def _likelihoods(sentences: list[str], run: models.Runner, tokens: int) -> np.ndarray:
    texts = models.tokenizer()(sentences).input_ids
    owners, questions = zip(
        *((n, (ids, at)) for n, ids in enumerate(texts) for at in range(1, len(ids) - 1)), strict=True
    )
    return np.bincount(owners, _answers(list(questions), run, tokens))


def _cloze(rows: list[dict[str, str]], run: models.Runner, tokens: int) -> np.ndarray:
    tokenizer, questions = models.tokenizer(), []
    for row, ids in zip(rows, tokenizer([row["text"] for row in rows]).input_ids, strict=True):
        ids[at := ids.index(tokenizer.mask_token_id)] = tokenizer.convert_tokens_to_ids(row["target"])
        questions.append((ids, at))
    return _answers(questions, run, tokens)


def gapped_sentences(data: str) -> list[dict[str, str]]:
    """Each sentence that has a verb of one piece, with the first such as its gap."""
    known, rows = models.tokenizer().get_vocab(), []
    for sentence in read_conllu(data):
        words, tags = [*sentence.words], sentence.columns["upos"]
        if verbs := [at for at, word in enumerate(words) if tags[at] == "VERB" and word.isalpha() and word in known]:
            target, words[verbs[0]] = words[verbs[0]], "[MASK]"
            rows.append({"text": " ".join(words), "target": target})
    return rows


def races() -> Iterator[Race]:
    example = (*models.padded([[5] * 9, [5] * 7], 0), np.array([1, 2]), np.array([5, 5]))
    wb, libraries = models.ours(), models.runners(_at_mask, example)
    # No two are of one pair, whose sentences share a masked copy that we would compute once.
    sentences = [pair.good for pair in random.Random(0).sample(read_minimal_pairs("blimp"), 48)]
    yield Race(
        name=f"Pseudo-log-likelihood, {len(sentences)} BLiMP sentences",
        ours=lambda: wb.score(sentences).scores,
        peers=models.at_each_size(libraries, partial(_likelihoods, sentences)),
        agrees=within(1e-3),
        targets=(1.1, 1.8),
    )
    rows = random.Random(0).sample(gapped_sentences("ud-en-ewt:dev"), 256)
    yield Race(
        name=f"`cloze`, {len(rows)} EWT sentences",
        ours=lambda: np.log(wb.cloze(rows).frame["probability"]),
        peers=models.at_each_size(libraries, partial(_cloze, rows)),
        agrees=within(1e-3),
        targets=(1.1, 1.8),
    )
