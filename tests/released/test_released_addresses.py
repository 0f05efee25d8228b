"""A link into the app opens the view that it opened."""

import pytest

from . import observing, recorded


@pytest.mark.parametrize(("release", "name", "then"), recorded("addresses"))
def test_an_address_opens_the_same_page_in_the_same_state(release, name, then, inputs, monkeypatch):
    monkeypatch.setenv("BERTOLOGY_WORKSPACE", str(inputs))
    now = observing.visit(then["address"])
    assert (now["path"], now["errors"]) == (then["path"], [])
    assert {control: now["controls"].get(control) for control in then["controls"]} == then["controls"]
    assert now["numbers"][: len(then["numbers"])] == pytest.approx(then["numbers"], abs=0.011)  # as rounded on the page
