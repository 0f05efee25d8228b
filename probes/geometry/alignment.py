"""The same words under several tokenizers, so that the rows of two models' vectors stand for the same text."""

from collections.abc import Sequence

from bertology.model.text.alignment import Alignment, Span
from bertology.probes.activations import Passage


def word_offsets(alignment: Alignment) -> list[Span]:
    """The characters of each word of a single text."""
    return [(alignment.offsets[start][0], alignment.offsets[end - 1][1]) for start, end in alignment.text_word_spans]


def shared_words(alignments: Sequence[Alignment]) -> list[Passage]:
    """One passage for each tokenization of a text, all with the same number of spans.

    Where tokenizers split differently (`'s` is one word to RoBERTa and two to BERT), words that overlap are joined.
    Characters that one of them drops, such as a run of spaces, belong to no span.
    """
    if len({alignment.words for alignment in alignments}) == 1:
        return [Passage.of_words(alignment) for alignment in alignments]
    words = sorted(
        (characters, side, tokens)
        for side, alignment in enumerate(alignments)
        for characters, tokens in zip(word_offsets(alignment), alignment.text_word_spans, strict=True)
        if characters[0] < characters[1]
    )
    groups: list[dict[int, Span]] = []
    reach = 0
    for (start, end), side, (first, last) in words:
        if start >= reach:
            groups.append({})
        groups[-1][side] = (groups[-1].get(side, (first, last))[0], last)
        reach = max(reach, end)
    shared = [group for group in groups if len(group) == len(alignments)]
    return [Passage(alignment, tuple(group[side] for group in shared)) for side, alignment in enumerate(alignments)]
