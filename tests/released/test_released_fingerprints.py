"""What a release stored under a fingerprint is still found: probes, cached vectors and an experiment's cells."""

import pandas as pd
import pytest

from bertology.workbench import BertologyError, Workbench, load_result

from . import RELEASES, observing, recorded

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


@pytest.mark.parametrize(("release", "name", "then"), recorded("fingerprints"))
def test_a_fingerprint_keeps_its_value(release, name, then, inputs):
    assert observing.fingerprints(release)[name]() == then


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_stored_probe_applies_to_its_model_and_to_no_other(release, inputs):
    report, then = load_result("results/upos.json"), pd.read_csv(release / "tables/stored-probe.csv")
    words = " ".join(then["item"])
    now = report.apply(Workbench.load("masked", device="cpu"), words).frame[then.columns].dropna(axis=1, how="all")
    pd.testing.assert_frame_equal(now, then.dropna(axis=1, how="all"), check_dtype=False, atol=1e-4)
    with pytest.raises(BertologyError):
        report.apply(Workbench.load("masked/snapshots/step-0000000", device="cpu"), words)
