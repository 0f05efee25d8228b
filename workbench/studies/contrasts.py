"""The test of the difference between two sides of a study, row by row."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bertology.model.errors import BertologyError, notify, unknown
from bertology.probes.controls.seeds import Difference, holm, multi_bootstrap
from bertology.workbench.studies.results import PLACE, TESTS, StudyResults
from bertology.workbench.studies.scores import SCORE, Score, Scores, Where, column_of, gathered, scores_of

Side = str | Mapping[str, Any]  # a group or a condition by name, or the value of each of some columns

LEVEL = 0.05


def side_of(study: StudyResults, side: Side, measure: str | None = None) -> dict[str, Any]:
    if isinstance(side, Mapping) and side:
        return {column_of(study, name, measure): value for name, value in side.items()}
    names = {column: study.places[column].unique().tolist() for column in ("group", "condition")}
    found = [column for column in names if side in names[column]]
    if found[1:]:
        raise BertologyError(f"{side!r} is both a group and a condition. Write {{'group': {side!r}}} for the group.")
    if not found:
        errors = study.failures["error"][(study.failures[["group", "condition"]].astype(object) == side).any(axis=1)]
        if len(errors):
            raise BertologyError(f"{side} has no results: {errors.iloc[0]}")
        raise unknown("group or condition", side, [*names["group"], *names["condition"]])
    return {found[0]: side}


def difference(
    study: StudyResults,
    first: Side,
    second: Side,
    by: Sequence[str],
    measure: str | None,
    where: Where,
    *,
    by_step: bool = True,
    **how: Any,
) -> pd.DataFrame:
    sides = [side_of(study, side, measure) for side in (first, second)]
    if sides[0].keys() != sides[1].keys() and not {*sides[0], *sides[1]} <= {*PLACE}:
        raise BertologyError(f"The sides must name the same columns of the data, and {first} and {second} do not.")
    if sides[0] == sides[1] or not sides[0].keys() & sides[1].keys():
        raise BertologyError(f"Give two groups or two conditions that differ, not {first!r} and {second!r}.")
    named = list(sides[0] | sides[1])
    scores = scores_of(study, by, measure, where, across=named, by_step=by_step or "step" in named)
    is_stepped = [not scores.where(side).of("final").all() and "step" not in side for side in sides]
    ours, theirs = (scores.where(side) for side in sides)
    if ours.table.index.intersection(theirs.table.index).size:
        raise BertologyError(f"The sides {first!r} and {second!r} have rows in common.")
    scores = scores.keeping(scores.table.index.isin(ours.table.index.union(theirs.table.index)))
    if not {*named} & {*scores.depths}:
        scores = scores.by_depth()
    ours, theirs = (
        scores.where(side) if stepped or "step" in side else scores.where(side).final()
        for side, stepped in zip(sides, is_stepped, strict=True)
    )
    return corrected(contrasts(ours, theirs, named, **how))


def contrasts(
    ours: Scores,
    theirs: Scores,
    named: Sequence[str],
    *,
    paired: bool | None = None,
    percentiles: bool = False,
    must_test: bool = True,
) -> pd.DataFrame:
    """`named` are the columns that tell the sides apart. What varies on one side only meets all of the other."""
    ours, theirs = ours.complete(), theirs.complete()
    by_model = _keeps_heads_apart(ours, theirs)
    keys = [key for key in ours.keys if key not in named]
    places = ["group", *["model"] * by_model, "step", "condition"]
    own = [[name for name in places if side.varies(name)] + keys for side in (ours, theirs)]
    shared = [name for name in own[0] if name in own[1]]
    left, right = (
        gathered(_with_models(side), columns).rename(columns={SCORE: name})
        for side, columns, name in zip((ours, theirs), own, ("(first)", "(second)"), strict=True)
    )
    rows = left.merge(right, on=shared) if shared else left.merge(right, how="cross")
    if rows.empty:
        raise BertologyError(f"The two sides have no {', '.join(shared)} in common, so there is nothing to test.")
    if len(rows) < max(len(left), len(right)):
        notify(f"Only the rows that both sides have are tested: they differ in {' or '.join(shared)}.")
    found = [_contrast(*pair, paired, percentiles) for pair in zip(rows["(first)"], rows["(second)"], strict=True)]
    numbers = pd.DataFrame(found, columns=[*Difference._fields, "items", "fewest", "most"])
    if must_test or numbers["p"].count():
        _note_scope(numbers, ours.measure)
    rows = rows[[name for name in (*places, *keys) if name in rows]]
    return pd.concat([rows, numbers.assign(p_uncorrected=numbers["p"])[list(TESTS)]], axis=1)


def corrected(tests: pd.DataFrame) -> pd.DataFrame:
    return tests.assign(p=holm(tests["p_uncorrected"].to_numpy(float)))


_Seed = tuple[str, str, Score]  # the group, the model, and its score


def _with_models(side: Scores) -> pd.DataFrame:
    table = side.table
    seeds = list(zip(table["group"], table["model"], table[SCORE], strict=True))
    return table.assign(**{SCORE: pd.Series(seeds, table.index, object)})


def _keeps_heads_apart(ours: Scores, theirs: Scores) -> bool:
    """Whether each model is tested on its own."""
    if not ours.parts:
        return False
    part, models = ours.parts[0], [set(side.table["model"]) for side in (ours, theirs)]
    if models[0] == models[1] or ours.table["group"].isin(theirs.table["group"]).all():
        return ours.has_seeds or theirs.has_seeds
    if ours.has_seeds or theirs.has_seeds or {*ours.of("layers")} != {*theirs.of("layers")}:
        raise BertologyError(
            f"A {part} of one model is not the {part} with that number in another, so these cannot be tested {part} by "
            f"{part}. Compare with match_heads='mean' (--match-heads mean) for the mean over {part}s, or with 'same' "
            "if all the models were trained on from one."
        )
    notify(
        f"{part.capitalize()}s are matched by their numbers, which means something only if one model was trained on "
        "from the other, or both from a third."
    )
    return False


def _contrast(ours: list[_Seed], theirs: list[_Seed], paired: bool | None, percentiles: bool) -> tuple[Any, ...]:
    models = [{model for _, model, _ in side} for side in (ours, theirs)]
    are_the_same = models[0] == models[1] or (ours[0][0] == theirs[0][0] and bool(models[0] & models[1]))
    if paired := are_the_same if paired is None else paired:
        named = [{model if are_the_same else one.seed: one for _, model, one in side} for side in (ours, theirs)]
        both = [name for name in named[0] if name in named[1]]
        if not both:
            raise BertologyError("The two sides have no seed in common, so they cannot be paired.")
        if len(both) < max(map(len, named)):
            notify("Seeds are paired, and those that only one side has are left out of the test.")
        sides = [[side[name] for name in both] for side in named]
    else:
        sides = [[one for *_, one in side] for side in (ours, theirs)]
    first, second = ([one.estimate for one in side] for side in sides)
    found = multi_bootstrap(first, second, paired=bool(paired), percentiles=percentiles)
    return *found, min(one.items for side in sides for one in side), *sorted(map(len, sides))


def _note_scope(numbers: pd.DataFrame, measure: str) -> None:
    """What the test speaks of."""
    if (numbers["resampled"] == "nothing").all():
        raise BertologyError(
            f"There is nothing to resample: {measure} is one number for each model, and each side has one model. "
            "Give a side several seeds, or choose a measure that is a mean over items."
        )
    if (numbers["most"] == 1).any():
        notify(
            "With one model a side, the test speaks of these models, not of the recipes that made them: another seed "
            "could differ. Give each group several seeds for that."
        )
    elif (numbers["fewest"] == 1).any():
        notify("One side is a single model. For that side the test speaks of this model, not of its recipe.")
    if (numbers["most"] == 2).any():
        notify("Two seeds say little of how seeds vary: the test finds few differences, and its level is rough.")
    if (numbers["resampled"] == "seeds").any():
        notify(f"For {measure} only seeds are resampled, so the test speaks of these items, not of others like them.")
