"""The calls of `support.contract`, on models that a test may alter."""

import pandas as pd

from bertology.workbench import Workbench, pretrain
from support.contract import CALLS, TEXTS


def tables_of(name):
    return {key: value for key, value in CALLS[name].options.items() if isinstance(value, pd.DataFrame)}


def train_run(folder):
    pretrain(TEXTS, out=folder, size="1L/32H/2A", vocab_size=60, steps=4, batch_tokens=256, next_sentence=False)
    return folder


class Caller:
    """`call(name, **changes)` runs an analysis as `CALLS` has it. `call.load(name)` is a fresh model for it."""

    def __init__(self, tiny_folder, run):
        self._folder = lambda name: run if CALLS[name].model == "run" else tiny_folder(*CALLS[name].tiny)

    def load(self, name, **options):
        return Workbench.load(self._folder(name), device="cpu", **options)

    def __call__(self, name, wb=None, /, **changes):
        found = getattr(wb or self.load(name), name)(**{**CALLS[name].options, **changes})
        return found[0] if isinstance(found, list) else found
