import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from bertology.model import BertologyError, BertologyWarning
from bertology.model.hooks import DescribedHook
from bertology.probes.activations import Activations, Passage, cache, cache_folder, cache_size, clear_cache
from bertology.probes.measures.scalar_mix import LayerStack
from bertology.workbench import Workbench
from support.faults import full_disk

SENTENCES = [["the", "cat", "sat"], ["a", "dogsled", "saw", "the", "cat"], ["we", "sleep"]]
SITE = "layer.2.out"


def read(wb, sites=(SITE,), sentences=SENTENCES, **options):
    passages = [Passage.of_words(text) for text in wb.tokenizer.encode_words(sentences)]
    return Activations(wb.checkpoint, passages, sites, **options)


@pytest.fixture
def passes(monkeypatch):
    """The sites of each pass that the cache could not spare."""
    made, stream = [], cache.stream_vectors
    monkeypatch.setattr(
        cache, "stream_vectors", lambda *given, **options: made.append(given[2]) or stream(*given, **options)
    )
    return made


def test_vectors_are_those_of_a_trace_at_any_site(tiny):
    found = read(tiny(), ["layer.1.head.3.z", "layer.1.z", "layer.3.mlp_post", "pooled"], pooling="first")
    trace = tiny().run(SENTENCES[2])
    expected = {
        "layer.1.head.3.z": trace["layer.1.head.3.z"][1],
        "layer.1.z": trace["layer.1.z"][:, 1].flatten(),
        "layer.3.mlp_post": trace["layer.3.mlp_post"][1],
        "pooled": trace["pooled"],
    }
    for site, vector in expected.items():
        np.testing.assert_allclose(found[site][8], vector, atol=1e-5)


def test_only_missing_sites_are_computed(tiny, passes):
    first = read(tiny())[SITE]
    assert np.array_equal(read(tiny(), [SITE, "embed.out"])[SITE], first)
    assert passes == [[SITE], ["embed.out"]]


def test_nothing_that_changes_the_vectors_is_served_stale(tiny, tiny_folder):
    wb = Workbench.load(tiny_folder())

    def scale(factor):
        return {"layer.1.z": DescribedHook(lambda value, _: value * factor, f"times {factor}")}

    seen = [
        read(wb),
        read(wb, pooling="last"),
        read(wb, sentences=[["the", "dog", "sat"], *SENTENCES[1:]]),
        read(wb, hooks=scale(0)),
        read(wb, hooks=scale(2)),
        read(wb, hooks={"layer.1.z": lambda value, _: value * 3}),
        read(wb, hooks={"layer.1.z": lambda value, _: value * 4}),
        read(Workbench.load(tiny_folder(), precision="bfloat16")),
        read(Workbench(replace(wb.checkpoint.randomised(), name=wb.name))),
    ]
    wb.model.blocks[0].mlp_in.weight.data.mul_(2)
    seen.append(read(wb))
    assert len({found[SITE].tobytes() for found in seen}) == len(seen)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-50], lambda b: b[:200] + bytes([b[200] ^ 1]) + b[201:], lambda b: b""]
)
def test_a_damaged_entry_is_computed_again(tiny, damage):
    right = read(tiny())[SITE]
    (path,) = cache_folder().iterdir()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(BertologyWarning, match="damaged"):
        assert np.array_equal(read(tiny())[SITE], right)


def test_the_least_recently_used_entries_go_first(tiny, monkeypatch, passes):
    read(tiny(), ["layer.1.out"])
    monkeypatch.setenv("BERTOLOGY_CACHE_GB", str(2.5 * cache_size() / 1e9))
    read(tiny(), ["layer.2.out"])
    for path in cache_folder().iterdir():
        os.utime(path, (1, 1))
    read(tiny(), ["layer.1.out"])
    read(tiny(), ["layer.3.out"])
    assert sorted(path.name.split(".")[2] for path in cache_folder().iterdir()) == ["1", "3"]


def test_clearing_spares_other_files_and_those_in_use(tiny):
    found = read(tiny())
    right = found[SITE]
    (cache_folder() / "notes.txt").write_text("mine")
    assert clear_cache() > 0 and [path.name for path in cache_folder().iterdir()] == ["notes.txt"]
    assert np.array_equal(found[SITE], right)


def test_a_full_disk_gets_one_message_and_leaves_no_entry(tiny):
    with pytest.raises(BertologyError, match=r"Cannot write activations .* BERTOLOGY_CACHE"), full_disk(500):
        read(tiny())
    assert not list(cache_folder().iterdir())


def test_a_home_that_cannot_be_written_means_no_cache(tiny, tmp_path, monkeypatch):
    right = read(tiny())[SITE]
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("BERTOLOGY_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    with pytest.warns(BertologyWarning, match="Activations are not cached"):
        assert np.array_equal(read(tiny())[SITE], right)
    assert np.allclose(LayerStack(lambda _: right, 2).mix(np.ones(2)).mean(0), 0, atol=1e-2) and cache_size() == 0


@pytest.mark.slow
def test_two_processes_share_a_cache_after_a_third_was_killed_in_a_write(tiny, tiny_folder, passes):
    script = f"""
import os, signal, sys
from bertology.model.checkpoints import load_checkpoint
from bertology.probes.activations import Activations, Passage, entry
if sys.argv[1] == "die":
    entry.EntryWriter.finish = lambda self: (self._file.flush(), os.kill(os.getpid(), signal.SIGKILL))
checkpoint = load_checkpoint({str(tiny_folder())!r}, device="cpu")
passages = [Passage.of_words(text) for text in checkpoint.tokenizer.encode_words({SENTENCES})]
for count in range(60):
    print(Activations(checkpoint, passages[: count % 3 + 1] * (count // 3 + 1), [{SITE!r}])[{SITE!r}].sum())
"""
    assert subprocess.run([sys.executable, "-c", script, "die"]).returncode == -signal.SIGKILL
    assert cache_size() == 0
    both = [
        subprocess.Popen([sys.executable, "-c", script, "live"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        for _ in "ab"
    ]
    printed = [process.communicate() for process in both]
    assert printed[0] == printed[1] and len(printed[0][0].split()) == 60 and not printed[0][1]
    np.testing.assert_allclose(read(tiny())[SITE][-2:], tiny().embed(SENTENCES[2:])[0][2], atol=1e-5)
    assert not passes
