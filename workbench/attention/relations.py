"""Which heads follow syntax and coreference (Clark et al. 2019, section 4)."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.model.records import NO_LABEL, Sentence
from bertology.model.text.alignment import Alignment
from bertology.probes.records import Coreference
from bertology.workbench.attention.accuracies import HeadRelations
from bertology.workbench.attention.links import Link, Tally, offset_rules
from bertology.workbench.attention.streaming import Stream
from bertology.workbench.data import Source, read_gap
from bertology.workbench.data.conllu import CONLLU_SUFFIXES, stream_conllu
from bertology.workbench.data.sources import gather

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

ALL = "(all)"

_Items = list[tuple[Alignment, list[Link]]]
_Encoder = Callable[["Workbench", Counter[str], list[Any]], _Items]  # counts what it leaves out, by reason


def head_relations(
    wb: "Workbench",
    treebank: Source | Iterable[Sentence],
    *,
    test: Source | Iterable[Sentence] | None = None,
    limit: int | None = None,
    hooks: Hooks = None,
) -> HeadRelations:
    """How often each head joins a dependent to its syntactic head, by relation, beside the best fixed offset.

    `dependent-to-head` predicts the word that the dependent attends to most, and `head-to-dependent` the word that
    attends most to the dependent. The word itself and the special tokens cannot be predicted. With `test`, heads and
    offsets are chosen on `treebank` and scored there. Unlike in Clark et al., roots do not count and ties miss.
    """
    directions = ("dependent-to-head", "head-to-dependent")
    return _choose_and_score(wb, treebank, test, _read_treebank, _dependency_links, directions, limit, hooks)


def head_coreference(
    wb: "Workbench",
    examples: Source | Iterable[Coreference],
    *,
    test: Source | Iterable[Coreference] | None = None,
    limit: int | None = None,
    hooks: Hooks = None,
) -> HeadRelations:
    """How often each head joins a pronoun to the name that it stands for, in the layout of GAP (Webster et al. 2018).

    `coreference` searches the whole passage, beside the best fixed offset. `coreference-choice` searches only the two
    names, beside the best of: the nearer name, the farther, the first, the second.
    """
    directions = ("pronoun-to-name", "name-to-pronoun")
    return _choose_and_score(wb, examples, test, read_gap, _coreference_links, directions, limit, hooks)


def _choose_and_score(
    wb: "Workbench",
    data: Source | Iterable[Any],
    test: Source | Iterable[Any] | None,
    read: Callable[..., Iterable[Any]],
    encode: _Encoder,
    directions: tuple[str, str],
    limit: int | None,
    hooks: Hooks,
) -> HeadRelations:
    with collect_notices() as notices:
        streams = [Stream.open(data, partial(read, split="dev"), limit)]
        if test is not None:
            streams.append(Stream.open(test, partial(read, split="test"), limit))
        tallies = [_tally(wb, stream, encode, hooks) for stream in streams]
        choosing, scoring = tallies[0], tallies[-1]
        relations = sorted(choosing.counts.keys() & scoring.counts, key=lambda name: (-scoring.counts[name], name))
        if not relations:
            raise BertologyError("The two data sets have no relation in common.")
        if lone := sorted(choosing.counts.keys() ^ scoring.counts):
            notify(f"These relations occur in only one of the two data sets and have no row: {', '.join(lone)}.")
        repeated = test is not None and streams[0].identity["hash"] == streams[1].identity["hash"]
        if repeated:
            notify("The test data is the data that chose the heads, so the scores are not held out.")
    rules = {name: _best_rule(choosing.rules[name]) for name in relations}
    counts = np.array([scoring.counts[name] for name in relations])
    return HeadRelations(
        model=wb.name,
        relations=tuple(relations),
        directions=directions,
        counts=counts,
        accuracies=np.stack([scoring.hits[name].numpy() / scoring.counts[name] for name in relations]),
        choosing_accuracies=np.stack([choosing.hits[name].numpy() / choosing.counts[name] for name in relations]),
        baselines=np.array([scoring.rules[name][rule] for name, rule in rules.items()]) / counts,
        baseline_rules=tuple(rules.values()),
        held_out=test is not None and not repeated,
        provenance=wb.provenance(
            hooks=hooks, data=streams[0].identity, test=None if test is None else streams[1].identity, limit=limit
        ),
        notices=tuple(notices),
    )


def _tally(wb: "Workbench", stream: Stream[Any], encode: _Encoder, hooks: Hooks) -> Tally:
    tally, left_out = Tally(wb), Counter[str]()
    for batch, links in stream.batches(wb, partial(encode, wb, left_out)):
        tally.add(batch, links, hooks)
    where = stream.name or "the data"
    reasons = [f"{count} {reason}" for reason, count in left_out.items()]
    if not tally.counts:
        raise BertologyError(f"Nothing in {where} can be scored{': ' * bool(reasons)}{'; '.join(reasons)}.")
    if reasons:
        notify(f"Left out of {where}: {'; '.join(reasons)}.")
    return tally


def _best_rule(hits: Counter[str]) -> str:
    return min(hits, key=lambda rule: (-hits[rule], len(rule), rule))


def _read_treebank(source: Source, *, split: str) -> Iterator[Sentence]:
    return (sentence for path in gather(source, split, CONLLU_SUFFIXES) for sentence, _ in stream_conllu(path))


def _dependency_links(wb: "Workbench", left_out: Counter[str], sentences: list[Sentence]) -> _Items:
    _check_records(sentences, Sentence, "read_conllu")
    items, texts = [], wb.tokenizer.encode_words(sentence.words for sentence in sentences)
    for sentence, text in zip(sentences, texts, strict=True):
        if sentence.heads is None:
            left_out["sentences without a tree"] += 1
        elif len(text) > wb.config.max_length:
            left_out[f"sentences longer than the model's {wb.config.max_length} tokens"] += 1
        elif links := [  # with [CLS] at 0, a word's position is its number in CoNLL-U
            Link(_rows_of(relation), word, (head,), None, offset_rules(word, [head]))
            for word, (head, relation) in enumerate(zip(sentence.heads, sentence.labels("deprel"), strict=True), 1)
            if head
        ]:
            items.append((text, links))
    return items


def _rows_of(relation: str) -> tuple[str, ...]:
    return (relation,) if relation == "punct" else (ALL,) if relation == NO_LABEL else (relation, ALL)


def _coreference_links(wb: "Workbench", left_out: Counter[str], examples: list[Coreference]) -> _Items:
    _check_records(examples, Coreference, "read_gap")
    items = []
    for example in examples:
        if sum(example.labels) != 1:
            left_out["passages whose pronoun stands for neither name, or for both"] += 1
        elif (text := _round_mentions(wb.tokenizer.encode(example.text), example, wb.config.max_length)) is None:
            left_out[f"passages whose mentions lie more than the model's {wb.config.max_length} tokens apart"] += 1
        else:
            spans = [text.tokens_between(found.start, found.end) for found in (example.pronoun, *example.candidates)]
            (pronoun, *_), *names = (tuple(dict.fromkeys(text.word_of[start:end])) for start, end in spans)
            right, wrong = names if example.labels[0] else names[::-1]
            gap, other = (min(abs(word - pronoun) for word in name) for name in (right, wrong))
            rules = ("first name" if right < wrong else "second name",)
            # At equal distances, the earlier name counts as the nearer.
            by_distance = ("nearer name" if (gap, right) < (other, wrong) else "farther name",)
            links = [
                Link(("coreference",), pronoun, right, None, offset_rules(pronoun, right)),
                Link(("coreference-choice",), pronoun, right, wrong, rules + by_distance),
            ]
            items.append((text, links))
    return items


def _round_mentions(text: Alignment, example: Coreference, limit: int) -> Alignment | None:
    """The passage, or as much of it as fits round the three mentions."""
    if len(text) <= limit:
        return text
    spans = [text.tokens_between(mention.start, mention.end) for mention in (example.pronoun, *example.candidates)]
    first, end, room = min(spans)[0], max(end for _, end in spans), limit - 2
    if end - first > room:
        return None
    notify(f"Passages longer than the model's {limit} tokens were cut to the part round the pronoun and the names.")
    start = min(max(1, first - (room - (end - first)) // 2), len(text) - 1 - room)
    return text.select([0, *range(start, start + room), len(text) - 1])


def _check_records(records: list[Any], kind: type, reader: str) -> None:
    if wrong := [record for record in records if not isinstance(record, kind)]:
        raise BertologyError(f"Give one file or folder, or the records that `{reader}` returns, not {wrong[0]!r:.60}.")
