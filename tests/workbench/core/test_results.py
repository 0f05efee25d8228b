import json
import signal
import subprocess
import sys
from dataclasses import FrozenInstanceError, dataclass

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from bertology.model import BertologyError
from bertology.workbench import Result, load_result
from support.faults import full_disk

TEXTS = ["NA", "null", "01", "=1+1", "特性", "<b>x</b>", ""]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sample(Result):
    table: pd.DataFrame
    small: np.ndarray
    large: np.ndarray
    extra: dict

    @property
    def frame(self):
        return self.table


@pytest.fixture
def sample():
    table = pd.DataFrame(
        {"text": TEXTS, "head": pd.array([1, None, 3, 4, 5, 6, 7], "Int64"), "value": [0.1, np.nan, np.inf, 0, 1, 2, 3]}
    )
    large = np.random.default_rng(0).random((300, 100), np.float32)
    extra = {"$type": "Result", 7: (1, ("a", None))}
    return Sample(table=table, small=np.float32([[0.1, np.nan]]), large=large, extra=extra, notices=("cut",))


@pytest.mark.parametrize("suffix", [".json", ".parquet"])
def test_a_result_comes_back_exactly(sample, tmp_path, suffix):
    again = load_result(sample.save(tmp_path / f"résultat 1{suffix}"))
    pd.testing.assert_frame_equal(again.frame, sample.frame)
    np.testing.assert_array_equal(again.small, sample.small, strict=True)
    np.testing.assert_array_equal(again.large, sample.large, strict=True)
    assert (again.extra, again.notices) == (sample.extra, ("cut",))


def test_other_readers_see_the_table_in_parquet(sample, tmp_path):
    assert pd.read_parquet(sample.save(tmp_path / "a.parquet")).text.tolist() == TEXTS


def test_parquet_that_no_reader_would_open_is_not_written(sample, tmp_path, monkeypatch):
    pq.read_metadata(sample.save(tmp_path / "a.parquet")).metadata[b"bertology-result"].decode()  # must be text
    monkeypatch.setattr("bertology.workbench.core.store._MOST_METADATA", 1000)
    with pytest.raises(BertologyError, match=r"Save it as \.json"):
        sample.save(tmp_path / "b.parquet")


def test_a_result_is_frozen_and_shows_text_literally(sample):
    with pytest.raises(FrozenInstanceError):
        sample.small = None
    with pytest.raises(ValueError, match="read-only"):
        sample.small[0, 0] = 1
    assert "&lt;b&gt;x" in sample._repr_html_() and "Note: cut" in repr(sample)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"format_version": 2}, "format_version 2"), ({"$type": "Popen"}, "'Popen'"), ({"format": 1}, "not a saved")],
)
def test_newer_and_foreign_files_are_refused(sample, tmp_path, changes, message):
    path = sample.save(tmp_path / "a.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(BertologyError, match=message):
        load_result(path)


@pytest.mark.parametrize("suffix", [".json", ".parquet"])
def test_a_full_disk_keeps_the_earlier_file_and_half_a_file_is_refused(sample, tmp_path, suffix):
    path = sample.save(tmp_path / f"a{suffix}")
    whole = path.read_bytes()
    with pytest.raises(BertologyError, match="Cannot write"), full_disk(1000):
        sample.save(path)
    assert path.read_bytes() == whole and list(tmp_path.iterdir()) == [path]
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(BertologyError, match="damaged"):
        load_result(path)


@pytest.mark.slow
def test_a_kill_in_the_middle_of_writing_keeps_the_earlier_result(sample, tmp_path):
    path = sample.save(tmp_path / "a.json")
    script = f"""
import resource, signal
import pandas as pd
from bertology.workbench import FinetuningLog
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the kernel ends the process at the file's 1,000th byte
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
result = FinetuningLog(history=pd.DataFrame({{"step": range(5000)}}))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
result.save({str(path)!r})
"""
    assert subprocess.run([sys.executable, "-B", "-c", script]).returncode == -signal.SIGXFSZ
    assert [file.stat().st_size for file in tmp_path.glob(".partial-*")] == [1000]
    pd.testing.assert_frame_equal(load_result(path).frame, sample.frame)
