"""Time and peak memory at one and ten times the data, each in a fresh process, and the time to start."""

import multiprocessing
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.race import timed
from bertology.probes import Activations, Passage
from bertology.workbench import Workbench, pretrain, read_conllu
from bertology.workbench.data import resolve

MODEL = "google/bert_uncased_L-2_H-128_A-2"
_SENTENCES = 1250
JOBS = {
    "extraction": f"Extraction to the cache, {_SENTENCES:,} sentences",
    "probing": f"Probing 3 layers, {_SENTENCES:,} sentences",
    "statistics": f"Head statistics, {_SENTENCES:,} sentences",
    "corpus": "Corpus preparation, 20 MB of text",
}


def _measure(job: str, times: int) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    wb = Workbench.load(MODEL, device="cpu")
    blocks = resolve("ud-en-ewt:train")[0].read_text(encoding="utf-8").strip().split("\n\n")
    random.Random(0).shuffle(blocks)
    with tempfile.TemporaryDirectory() as scratch:
        treebank, corpus = Path(scratch, "sample.conllu"), Path(scratch, "corpus.txt")
        treebank.write_text("\n\n".join(blocks[: _SENTENCES * times]) + "\n\n", encoding="utf-8")
        if job == "corpus":
            _write_corpus(
                corpus, [block.partition("# text = ")[2].partition("\n")[0] for block in blocks], 20e6 * times
            )
        del blocks
        import sklearn.linear_model  # noqa: F401 - loaded outside the timing

        def extract() -> None:
            texts = wb.tokenizer.encode_words([sentence.words for sentence in read_conllu(treebank)])
            Activations(wb.checkpoint, [Passage.of_words(text) for text in texts], ["layer.*.out"], cache=False)

        seconds, _ = timed(
            {
                "extraction": extract,
                "probing": lambda: wb.probe("upos", train=treebank, controls="none", C=0.01, cache=False),
                "statistics": lambda: wb.head_statistics(treebank),
                "corpus": lambda: pretrain(corpus, out=Path(scratch, "run"), vocab_size=8000, steps=10),
            }[job]
        )
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _write_corpus(path: Path, sentences: list[str], size: float) -> None:
    draw = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < size:
            file.write("\n".join(" ".join(draw.sample(sentences, 5)) for _ in range(20)) + "\n\n")


def table() -> list[str]:
    lines = ["| Work at 1× | Time at 1× | At 10× | Peak memory at 1× | At 10× |", "|---|--:|--:|--:|--:|"]
    # A child's peak starts from its parent's, so the processes come from a server that is still small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool:
        for job, name in JOBS.items():
            (short, small), (long, large) = pool.map(_measure, [job] * 2, (1, 10))
            lines.append(f"| {name} | {short:.1f} s | {long:.1f} s | {small:.0f} MB | {large:.0f} MB |")
            print(lines[-1], file=sys.stderr, flush=True)
    command = [str(Path(sys.executable).with_name("bertology")), "--help"]
    start_up = statistics.median(
        timed(lambda: subprocess.run(command, check=True, capture_output=True))[0] for _ in range(9)
    )
    return [*lines, "", f"`bertology --help` takes {start_up:.2f} s."]
