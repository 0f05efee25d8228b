"""One question from a new process, with the model already downloaded."""

import csv
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import models
from benchmarks.race import Race, within

_TEXT = "The capital of France is [MASK]."
_PIPELINE = f"""
from transformers import pipeline
print("probability", *(found["score"] for found in pipeline("fill-mask", {models.BERT!r})({_TEXT!r})), sep="\\n")
"""


def _probabilities(*command: str) -> list[float]:
    # Neither side waits for a network, and both have their modules compiled, as after `pip install`.
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "PYTHONDONTWRITEBYTECODE": ""}
    printed = subprocess.run(command, env=offline, check=True, capture_output=True, text=True).stdout
    return [float(row["probability"]) for row in csv.DictReader(printed.splitlines())]


def races() -> Iterator[Race]:
    models.theirs()
    command = str(Path(sys.executable).with_name("bertology")), "fill", models.BERT, _TEXT, "--format", "csv"
    yield Race(
        name="`bertology fill`, the whole process",
        ours=partial(_probabilities, *command),
        peers={"transformers' pipeline": {"": partial(_probabilities, sys.executable, "-c", _PIPELINE)}},
        agrees=within(1e-3),
        targets=(2, 2),
        precision=None,
    )
