"""Time and peak memory at one and ten times the data, each in a fresh process, and the time to start."""

import multiprocessing
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.race import timed
from bertology.model import load_checkpoint, save_checkpoint, show_notices
from bertology.probes import Activations, Passage
from bertology.workbench import Workbench, compare, pretrain, read_conllu
from bertology.workbench.data import resolve

MODEL = "google/bert_uncased_L-2_H-128_A-2"
_SENTENCES = 1250
JOBS = {
    "extraction": f"Extraction to the cache, {_SENTENCES:,} sentences",
    "dump": f"Extraction to HDF5, {_SENTENCES:,} sentences",
    "cloze": f"`cloze`, {_SENTENCES:,} rows",
    "compare": f"`compare` of `cloze` on 3 models, with a test, {_SENTENCES:,} rows",
    "search": f"`top_contexts` and `neighbours`, {_SENTENCES:,} sentences",
    "probing": f"Probing 3 layers, {_SENTENCES:,} sentences",
    "statistics": f"Head statistics, {_SENTENCES:,} sentences",
    "corpus": "Corpus preparation, 10 MB of text",
}


def _prepare(folder: Path, times: int) -> None:
    blocks = resolve("ud-en-ewt:train")[0].read_text(encoding="utf-8").strip().split("\n\n")
    random.Random(0).shuffle(blocks)
    texts = [block.partition("# text = ")[2].partition("\n")[0] for block in blocks]
    (folder / "sample.conllu").write_text("\n\n".join(blocks[: _SENTENCES * times]) + "\n\n", encoding="utf-8")
    rows = [{"text": f"{text} It was [MASK].", "target": "good", "foil": "bad"} for text in texts[: _SENTENCES * times]]
    pd.DataFrame(rows).to_csv(folder / "gaps.csv", index=False)
    _write_corpus(folder / "corpus.txt", texts, 10e6 * times)
    for seed in (1, 2):
        save_checkpoint(load_checkpoint(MODEL).randomised(seed), folder / f"untrained-{seed}")


def _measure(job: str, folder: Path) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    os.environ.update(BERTOLOGY_CACHE=str(folder / job / "cache"), BERTOLOGY_WORKSPACE=str(folder / job))
    wb, treebank, gaps = Workbench.load(MODEL, device="cpu"), folder / "sample.conllu", folder / "gaps.csv"
    groups = {"trained": [MODEL], "untrained": [str(folder / "untrained-*")]}

    def extract() -> None:
        texts = wb.tokenizer.encode_words([sentence.words for sentence in read_conllu(treebank)])
        Activations(wb.checkpoint, [Passage.of_words(text) for text in texts], ["layer.*.out"])

    def search() -> None:
        wb.top_contexts(treebank, neuron="2:123")
        wb.neighbours("She sat on the bank.", word="bank", data=treebank, layer=2)

    jobs = {
        "extraction": extract,
        "dump": lambda: wb.write_vectors(treebank, folder / "vectors.hdf5"),
        "cloze": lambda: wb.cloze(gaps),
        "compare": lambda: compare("cloze", gaps, models=groups).test(*groups),
        "search": search,
        "probing": lambda: wb.probe("upos", train=treebank, controls="none", C=0.01, cache=False),
        "statistics": lambda: wb.head_statistics(treebank),
        "corpus": lambda: pretrain(folder / "corpus.txt", out=folder / "run", vocab_size=8000, steps=10),
    }
    with show_notices(lambda _: None):
        seconds, _ = timed(jobs[job])
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _write_corpus(path: Path, sentences: list[str], size: float) -> None:
    draw = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < size:
            file.write("\n".join(" ".join(draw.sample(sentences, 5)) for _ in range(20)) + "\n\n")


def table() -> list[str]:
    lines = ["| Work at 1× | Time at 1× | At 10× | Peak memory at 1× | At 10× | Growth |", "|---|--:|--:|--:|--:|--:|"]
    # A child's peak starts from its parent's, so the processes come from a server that is still small.
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool,
        tempfile.TemporaryDirectory() as once,
        tempfile.TemporaryDirectory() as tenfold,
    ):
        list(pool.map(_prepare, folders := (Path(once), Path(tenfold)), (1, 10)))
        for job, name in JOBS.items():
            (short, small), (long, large) = pool.map(_measure, [job] * 2, folders)
            lines.append(
                f"| {name} | {short:.1f} s | {long:.1f} s | {small:.0f} MB | {large:.0f} MB | {large / small:.2f}× |"
            )
            print(lines[-1], file=sys.stderr, flush=True)
    command = [str(Path(sys.executable).with_name("bertology")), "--help"]
    start_up = statistics.median(
        timed(lambda: subprocess.run(command, check=True, capture_output=True))[0] for _ in range(9)
    )
    return [*lines, "", f"`bertology --help` takes {start_up:.2f} s."]
