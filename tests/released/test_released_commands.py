"""A command line that worked at a release still works, and prints the same numbers."""

import csv
import io
import math
import shlex
from functools import cache

import numpy as np
import pytest

from bertology.probes.controls.intervals import resampled_interval
from bertology.workbench import load_result

from . import observing, recorded

command_line = cache(observing.command_line)


@pytest.mark.parametrize(("release", "name", "then"), recorded("flags"))
def test_a_command_keeps_its_flags_and_arguments(release, name, then):
    now = command_line()[name]
    assert then["flags"].keys() - now["flags"].keys() == set()
    assert len(now["arguments"]) >= len(then["arguments"])
    for flag, traits in now["flags"].items():
        if flag in then["flags"]:
            assert ("value" in traits) == ("value" in then["flags"][flag]), flag
    before, after = (each["flags"] | dict(enumerate(each["arguments"])) for each in (then, now))
    for which, traits in after.items():
        assert "required" not in traits or "required" in before.get(which, ()), which
        assert "repeats" in traits or "repeats" not in before.get(which, ()), which
    # An argument that takes many values would take those of the arguments after it.
    for old, new in zip(then["arguments"][:-1], now["arguments"], strict=False):
        assert ("repeats" in old) == ("repeats" in new)


def read_table(text):
    rows = csv.DictReader(io.StringIO(text))
    return rows.fieldnames, list(rows)


def is_same(old, new, tolerance):
    if old == new or old.lstrip("-").isdecimal():  # a layer must not become 1.0
        return old == new
    try:
        return float(new) == pytest.approx(float(old), **tolerance)
    except ValueError:
        return False


def plain_normal(monkeypatch):
    """0.1.0 did not truncate new weights."""
    monkeypatch.setattr("bertology.model.bert._TRUNCATION", math.inf)


def plain_percentiles(monkeypatch):
    """0.1.0 did not widen intervals on few items (see tests/probes/controls/test_intervals.py). Ours must hold its."""

    def interval(value, samples, *rest):
        (least, most), (low, high) = resampled_interval(value, samples, *rest), np.quantile(samples, [0.025, 0.975])
        assert least - 1e-9 <= low <= high <= most + 1e-9
        return float(low), float(high)

    monkeypatch.setattr("bertology.probes.controls.bootstrap.resampled_interval", interval)


# What was corrected since a release, and the tables that it changes. With it undone, all their numbers must agree.
CORRECTED = {
    "v0.1.0": {
        plain_normal: "probe finetune finetune-number",
        plain_percentiles: "probe probe-defaults probe-heads probe-snapshots probe-depth probe-texts amnesic run",
    }
}


@pytest.mark.parametrize(("release", "name", "then"), recorded("commands"))
def test_a_command_prints_and_records_what_it_did(release, name, then, inputs, cli, tmp_path, monkeypatch):
    for undo, names in CORRECTED.get(release.name, {}).items():
        if name in names.split():
            undo(monkeypatch)
    saving = ["-o", tmp_path / "result.json"] if "provenance" in then else []
    words = [word.replace("{out}", str(tmp_path / "out")) for word in shlex.split(then["command"])]
    finished = cli(*words, "--format", "csv", *saving)
    assert finished.status == 0, finished.err

    old_columns, old_rows = read_table((release / f"tables/{name}.csv").read_text(encoding="utf-8"))
    columns, rows = read_table(finished.out)
    assert [column for column in columns if column in old_columns] == old_columns
    if key := then.get("grows_by"):
        rows = [row for row in rows if row[key] in {old[key] for old in old_rows}]
    assert len(rows) == len(old_rows)
    assert [
        f"{name}.csv:{line}: {column} was {old[column]!r} and is {row[column]!r}"
        for line, (old, row) in enumerate(zip(old_rows, rows, strict=True), 2)
        for column in old_columns
        if not (column == "value" and old.get("metric") in then.get("varying", ()))
        and not is_same(old[column], row[column], then["tolerance"])
    ] == []
    if saving:
        assert set(then["provenance"]) - set(load_result(saving[1]).provenance) == set()
