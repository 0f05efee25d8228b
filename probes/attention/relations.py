"""The links that heads are scored on: those of a dependency tree, and a pronoun's to its name."""

from collections import Counter

from bertology.model.checkpoints.checkpoint import Checkpoint
from bertology.model.errors import notify
from bertology.model.records import NO_LABEL, Sentence
from bertology.model.text.alignment import Alignment
from bertology.model.text.fitting import around
from bertology.probes.attention.links import Link, offset_rules
from bertology.probes.records import Coreference

ALL = "(all)"

Linked = list[tuple[Alignment, list[Link]]]


def dependency_links(checkpoint: Checkpoint, left_out: Counter[str], sentences: list[Sentence]) -> Linked:
    items, texts = [], checkpoint.tokenizer.encode_words(sentence.words for sentence in sentences)
    for sentence, text in zip(sentences, texts, strict=True):
        shift = not text.special[0]  # with [CLS] at 0, a word's position is its number in CoNLL-U
        if sentence.heads is None:
            left_out["sentences without a tree"] += 1
        elif len(text) > checkpoint.model.config.max_length:
            left_out[f"sentences longer than the model's {checkpoint.model.config.max_length} tokens"] += 1
        elif links := [
            Link(_rows_of(relation), word - shift, (head - shift,), None, offset_rules(word, [head]))
            for word, (head, relation) in enumerate(zip(sentence.heads, sentence.labels("deprel"), strict=True), 1)
            if head
        ]:
            items.append((text, links))
    return items


def _rows_of(relation: str) -> tuple[str, ...]:
    return (relation,) if relation == "punct" else (ALL,) if relation == NO_LABEL else (relation, ALL)


def coreference_links(checkpoint: Checkpoint, left_out: Counter[str], examples: list[Coreference]) -> Linked:
    items = []
    for example in examples:
        if sum(example.labels) != 1:
            left_out["passages whose pronoun stands for neither name, or for both"] += 1
        elif (
            text := _round_mentions(
                checkpoint.tokenizer.encode(example.text), example, checkpoint.model.config.max_length
            )
        ) is None:
            left_out[
                f"passages whose mentions lie more than the model's {checkpoint.model.config.max_length} tokens apart"
            ] += 1
        else:
            spans = [text.tokens_between(found.start, found.end) for found in (example.pronoun, *example.candidates)]
            (pronoun, *_), *names = (tuple(dict.fromkeys(text.word_of[start:end])) for start, end in spans)
            right = names.pop(example.labels.index(True))
            links = [Link(("coreference",), pronoun, right, None, offset_rules(pronoun, right))]
            for wrong in names:
                gap, other = (min(abs(word - pronoun) for word in name) for name in (right, wrong))
                rules = ("first name" if right < wrong else "second name",)
                # At equal distances, the earlier name counts as the nearer.
                by_distance = ("nearer name" if (gap, right) < (other, wrong) else "farther name",)
                links.append(Link(("coreference-choice",), pronoun, right, wrong, rules + by_distance))
            items.append((text, links))
    return items


def _round_mentions(text: Alignment, example: Coreference, limit: int) -> Alignment | None:
    """The passage, or as much of it as fits round the three mentions."""
    if len(text) <= limit:
        return text
    spans = [text.tokens_between(mention.start, mention.end) for mention in (example.pronoun, *example.candidates)]
    first, end = min(spans)[0], max(end for _, end in spans)
    if end - first > limit - 2:
        return None
    notify(f"Passages longer than the model's {limit} tokens were cut to the part round the pronoun and the names.")
    return around(text, first, end, limit)[0]
