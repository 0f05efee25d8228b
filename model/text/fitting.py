"""What becomes of an input that is longer than the model takes. The caller gives the notice.

| what is wanted of it                   | treatment      |
| one answer for the whole text or pair  | `truncate`     |
| something for every token or word      | `best_windows` |
| something at one place                 | `around`       |
| a sum over all tokens                  | `parts`        |
"""

from bertology.model.errors import BertologyError
from bertology.model.text.alignment import Alignment


def truncate(alignment: Alignment, max_length: int) -> Alignment:
    """Cut a text from its end (or its start, if its tokenizer does), and a pair longest first, as in transformers."""
    if len(alignment) <= max_length:
        return alignment
    room = max_length - sum(alignment.special)
    if room < len(alignment.texts):
        raise BertologyError(f"A length of {max_length} tokens leaves no room beside the special tokens.")
    body = alignment.body[:: -1 if alignment.cut_side == "left" else 1]
    shorter, longer = sorted(([at for at in body if alignment.segments[at] == side] for side in (0, 1)), key=len)
    shorter = shorter[: room // 2]
    kept = {*shorter, *longer[: room - len(shorter)]}
    return alignment.select([at for at, special in enumerate(alignment.special) if special or at in kept])


def best_windows(text: Alignment, max_length: int, *, causal: bool = False) -> tuple[list[list[int]], list[int]]:
    """Overlapping windows, and for each token the one that gives it the most context on its poorer side."""
    windows = text.windows(max_length)
    most, owners = [-1] * len(text), [0] * len(text)
    for number, window in enumerate(windows):
        for left, at in enumerate(window):
            if (context := left if causal else min(left, len(window) - 1 - left)) > most[at]:
                most[at], owners[at] = context, number
    owners[-1] = len(windows) - 1  # [SEP] from the last window, as [CLS] is from the first
    return windows, owners


def around(text: Alignment, first: int, end: int, max_length: int) -> tuple[Alignment, int]:
    """As much of a text as fits round the tokens from `first` up to `end`, and how far that moves them to the left."""
    if len(text) <= max_length:
        return text, 0
    before, after = [0] * text.special[0], [len(text) - 1] * text.special[-1]
    room = max_length - len(before) - len(after)
    start = min(max(len(before), first - (room - (end - first)) // 2), len(text) - len(after) - room)
    return text.select([*before, *range(start, start + room), *after]), start - len(before)


def parts(text: Alignment, max_length: int) -> list[Alignment]:
    """Stretches that hold each token of the text once."""
    return [text] if len(text) <= max_length else [text.select(window) for window in text.windows(max_length, 0)]
