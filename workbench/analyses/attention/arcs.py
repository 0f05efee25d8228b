"""One head's strongest links as arcs over the sentence, with a treebank's tree below them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertology.model.errors import BertologyError, notify
from bertology.model.records import NO_LABEL, Sentence
from bertology.probes.attention.axes import Axis, labels_of
from bertology.workbench.analyses.attention.layout import MOST_OUTSIDE
from bertology.workbench.figures.descriptions import Arc, Arcs


class Outside(NamedTuple):
    """Each query's strongest keys beyond a window: (query, kept)."""

    weights: NDArray[np.float32]
    positions: NDArray[np.int32]


def attention_arcs(
    weights: NDArray[np.float32],
    outside: Outside | None,
    queries: Axis,
    keys: Axis,
    first: int,
    gold: Sentence | None,
    top: int,
    min_weight: float,
    among: str,
) -> Arcs:
    """`first` is the position of the text's first word. `among` says which keys compete, if not all of them do."""
    if top < 1:
        raise BertologyError(f"top must be 1 or more, not {top}.")
    shown = tuple(sorted({unit for unit in queries + keys if not unit.special}, key=lambda unit: unit.position))
    if not shown:
        raise BertologyError("There are no words to draw arcs over.")
    place = {unit.position: at for at, unit in enumerate(shown)}
    words = [at for at, key in enumerate(keys) if not key.special]
    weights, positions = weights[:, words], np.tile([keys[at].position for at in words], (len(queries), 1))
    if outside is not None:  # they compete too, or a query whose real arc leaves the window would get a false one
        if top > outside.weights.shape[1] == MOST_OUTSIDE:
            notify(f"In a window, each word's {MOST_OUTSIDE} strongest keys are known, so top is {MOST_OUTSIDE}.")
            top = MOST_OUTSIDE
        weights, positions = np.hstack([weights, outside.weights]), np.hstack([positions, outside.positions])
    above, leaving = [], 0
    for query, row, ends in zip(queries, weights, positions, strict=True):
        if not query.special:
            ranked = [at for at in np.lexsort((ends, -row)) if ends[at] != query.position]
            strong = [at for at in ranked[:top] if row[at] > 0 and row[at] >= min_weight]
            above += [Arc(place[query.position], place[ends[at]], float(row[at])) for at in strong if at < len(words)]
            leaving += sum(at >= len(words) for at in strong)
    below = () if gold is None else _gold_arcs(gold, shown, first)
    if gold is not None:
        edges = {frozenset((arc.start, arc.end)) for arc in below}
        above = [replace(arc, wrong=frozenset((arc.start, arc.end)) not in edges) for arc in above]
    return Arcs(
        words=labels_of(shown),
        above=tuple(above),
        below=below,
        above_title="Query to key",
        below_title="Gold tree" if gold else "",
        note=f"Strongest keys{f' {among}' * bool(among)}, without self and special tokens."
        + " Dashed: not in the tree." * bool(gold)
        + _left_out(leaving),
    )


def _left_out(count: int) -> str:
    if count == 1:
        return " 1 arc leaves the window and is not drawn."
    return f" {count} arcs leave the window and are not drawn." * bool(count)


def _gold_arcs(gold: Sentence, shown: Axis, first: int) -> tuple[Arc, ...]:
    if not isinstance(gold, Sentence) or gold.heads is None:
        raise BertologyError("gold must be a sentence with a tree, as `read_conllu` gives.")
    place = {unit.position - first + 1: at for at, unit in enumerate(shown)}  # by a word's number in CoNLL-U
    for number, unit in zip(place, shown, strict=True):
        if gold.words[number - 1 : number] != (unit.label,):
            raise BertologyError(
                f"Word {number} of the map, {unit.label!r}, is not that of the tree. Use run(sentence.words)."
            )
    return tuple(
        Arc(place[head or word], place[word], label="" if relation == NO_LABEL else relation)
        for word, (head, relation) in enumerate(zip(gold.heads, gold.labels("deprel"), strict=True), 1)
        if word in place and (head in place or head == 0)
    )
