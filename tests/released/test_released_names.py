"""A call that worked at a release still works, and means the same."""

import importlib
from functools import cache

import pytest

from . import observing, recorded

samples = cache(observing.samples)


def breaks(then, now):
    """Why a call of the released signature might fail, or mean something else, with this one."""
    found = []
    for kind in ("positional", "either", "keyword", "rest"):
        old, new = then.get(kind, []), now.get(kind, [])
        found += [f"{each} is gone or changed" for each in old if each not in new]
        if kind != "rest":
            found += [f"{each} is new and has no default" for each in new if each not in old and "=" not in each]
    old, new = ([*each.get("positional", []), *each.get("either", [])] for each in (then, now))
    if new[: len(old)] != old or ("*" in then.get("rest", []) and new != old):
        found.append(f"the positions were {old} and are {new}")
    return found


@pytest.mark.parametrize(("release", "name", "then"), recorded("names"))
def test_a_public_name_keeps_its_signatures_and_attributes(release, name, then):
    module, _, last = name.rpartition(".")
    assert last in importlib.import_module(module).__all__
    value = observing.public(name)
    assert [each for each in then.get("holds", ()) if each not in value] == []
    if "call" in then:
        assert breaks(then["call"], observing.parameters(value)) == []
    if "kinds" in then:  # the first is the default
        assert set(then["kinds"]) <= set(value.kinds) and then["kinds"][:1] == list(value.kinds[:1])
    if "bases" in then:
        assert [base for base in then["bases"] if not issubclass(value, observing.public(base))] == []
        sample = samples(release / "inputs").get(value)
        present = {*dir(value if sample is None else sample), *observing.field_names(value)}
        assert {*then["attributes"], *then["methods"]} - present == set()
        assert [
            f"{method}: {reason}"
            for method, released in then["methods"].items()
            for reason in breaks(released, observing.method_parameters(value, method, sample))
        ] == []


@pytest.mark.parametrize(
    ("changed", "is_compatible"),
    [
        (lambda text, top=5, more=None, *, new=1, seed=0, **others: None, True),
        (lambda text, top=6, *, seed=0: None, False),
        (lambda texts, top=5, *, seed=0: None, False),
        (lambda text, more=None, top=5, *, seed=0: None, False),
        (lambda text, *, top=5, seed=0: None, False),
        (lambda text, top=5, *, seed=0, new: None, False),
        (lambda text, top=5, **others: None, False),
    ],
)
def test_a_signature_may_grow_but_not_change(changed, is_compatible):
    then = observing.parameters(lambda text, top=5, *, seed=0: None)
    assert (breaks(then, observing.parameters(changed)) == []) == is_compatible
