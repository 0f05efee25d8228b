"""Spans and pairs of spans, after the edge probing of Tenney et al. (2019); a span is pooled, not attended over."""

import random
from collections.abc import Sequence

import numpy as np

from bertology.model.errors import BertologyError
from bertology.model.records import Sentence
from bertology.model.text.tokenizer import Tokenizer
from bertology.probes.activations import Passage
from bertology.probes.records import Coreference, SensePair
from bertology.probes.tasks.items import Items, side_by_side, symmetric, with_product
from bertology.probes.tasks.words import require_heads, word_passages

NO, YES = "no", "yes"


def arc_items(tokenizer: Tokenizer, sentences: Sequence[Sentence], *, presence: bool = False, seed: int = 0) -> Items:
    """A word and its head, labelled with their relation.

    With `presence` the question is whether the second word is the head at all, and each true pair comes with a false
    one, drawn from the same sentence (Liu et al. 2019).
    """
    rows, labels, groups, names, types = [], [], [], [], []
    generator, first = random.Random(seed), 0
    for index, sentence in enumerate(sentences):
        words = sentence.words
        for word, (head, relation) in enumerate(zip(require_heads(sentence), sentence.labels("deprel"), strict=True)):
            if not head or (presence and len(words) < 3):
                continue
            pairs = [(head - 1, YES if presence else relation)]
            if presence:
                pairs.append((generator.choice([at for at in range(len(words)) if at not in (word, head - 1)]), NO))
            for other, label in pairs:
                rows.append((first + word, first + other))
                labels.append(label)
                groups.append(index)
                names.append(f"{words[word]} ← {words[other]}")
                # Each word comes with both answers to `presence`, so there only the other word can be memorised.
                types.append(words[other if presence else word].lower())
        first += len(words)
    return Items(
        passages=word_passages(tokenizer, sentences),
        labels=np.array(labels),
        groups=np.array(groups),
        texts=[sentence.text for sentence in sentences],
        names=names,
        types=types,
        rows=np.array(rows),
        combine=with_product if presence else side_by_side,
    )


def span_items(
    tokenizer: Tokenizer, sentences: Sequence[Sentence], spans: Sequence[Sequence[tuple[int, int, str]]]
) -> Items:
    """For each sentence, its spans as (first word, one past the last, label)."""
    passages, names = [], []
    for words, sentence, found in zip(word_passages(tokenizer, sentences), sentences, spans, strict=True):
        tokens = tuple((words.spans[start][0], words.spans[end - 1][1]) for start, end, _ in found)
        passages.append(Passage(words.alignment, tokens))
        names += [" ".join(sentence.words[start:end]) for start, end, _ in found]
    return Items(
        passages=passages,
        labels=np.array([label for found in spans for _, _, label in found]),
        groups=np.repeat(np.arange(len(sentences)), [len(found) for found in spans]),
        texts=[sentence.text for sentence in sentences],
        names=names,
        types=[name.lower() for name in names],
    )


def coreference_items(tokenizer: Tokenizer, examples: Sequence[Coreference]) -> Items:
    """An item for each candidate, one after the other: does the pronoun refer to it?"""
    passages, nearer, rows, start = [], [], [], 0
    counts = [len(example.candidates) for example in examples]
    for example in examples:
        text, pronoun = tokenizer.encode(example.text), example.pronoun
        try:
            spans = tuple(text.tokens_between(mention.start, mention.end) for mention in (pronoun, *example.candidates))
        except BertologyError as error:
            raise BertologyError(f"{example.source}: {error}") from None
        passages.append(Passage(text, spans))
        rows += [(start, start + name) for name in range(1, len(spans))]
        start += len(spans)
        gaps = [max(name.start - pronoun.end, pronoun.start - name.end) for name in example.candidates]
        nearer += [gaps[0] <= gaps[-1], gaps[0] > gaps[-1]]
    return Items(
        passages=passages,
        labels=np.array([YES if label else NO for example in examples for label in example.labels]),
        groups=np.arange(len(examples)).repeat(counts),
        texts=[example.text for example in examples],
        names=[f"{example.pronoun.text} → {name.text}" for example in examples for name in example.candidates],
        types=[name.text.lower() for example in examples for name in example.candidates],
        rows=np.array(rows),
        combine=with_product,
        nearer=np.array(nearer) if {*counts} == {2} else None,
    )


def sense_items(tokenizer: Tokenizer, pairs: Sequence[SensePair]) -> Items:
    """Has the word the same sense in both sentences? Each sentence is read alone."""
    texts = tokenizer.encode_words(words for pair in pairs for words in pair.sentences)
    positions = [position for pair in pairs for position in pair.positions]
    lemmas = [pair.lemma for pair in pairs]
    return Items(
        passages=[Passage(text, (text.text_word_spans[at],)) for text, at in zip(texts, positions, strict=True)],
        labels=np.array(["same" if pair.same else "different" for pair in pairs]),
        groups=np.arange(len(pairs)),
        texts=[" | ".join(map(" ".join, pair.sentences)) for pair in pairs],
        names=lemmas,
        types=[lemma.lower() for lemma in lemmas],
        rows=np.arange(2 * len(pairs)).reshape(-1, 2),
        combine=symmetric,
    )
