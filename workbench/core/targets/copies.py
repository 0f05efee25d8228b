"""What makes two targets copies of each other. `probes/copies.py` has the same for records, and the notices."""

from collections.abc import Hashable

from bertology.workbench.core.targets.target import Target


def question_of(target: Target) -> Hashable:
    """The pieces read and the logits asked for. Masks are filled in, since copies of a text may be masked apart."""
    if target.reading:
        return target.rows[0].ids, target.reading.question
    sides = [side for side in (target.outcome, target.foil) if side]
    if target.output == "masked_word":
        return tuple(target.rows[0].with_ids(dict(side.cells)).ids for side in sides)
    return tuple(row.ids for row in target.rows), tuple((side.row, side.cells) for side in sides)
