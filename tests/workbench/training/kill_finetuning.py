"""`FOLDER MODEL OLD`: for each n, SIGKILL a run before its n-th change of a name, keep a copy, and resume it.

Each run overwrites a copy of the model OLD. It is a fork, so that torch is loaded only once.
"""

import itertools
import os
import shutil
import signal
import sys
import warnings
from pathlib import Path

from bertology.model.records import Example
from bertology.workbench.training import finetune

TEXTS = [Example("the cat sat", label="one"), Example("a dog", label="two"), Example("we", label="three")]


def train(out, **how):
    finetune(sys.argv[2], task="classes", train=TEXTS, dev=TEXTS, out=out, epochs=2, batch_size=2, **how)


def die_at(number):
    calls = itertools.count()

    def watch(event, _):
        changes = ("os.rename", "os.remove", "os.rmdir", "os.link", "os.symlink")
        if event in changes and next(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    root = Path(sys.argv[1])
    train(root / "whole")
    for number in itertools.count():
        out = shutil.copytree(sys.argv[3], root / f"resumed-{number}")
        if not (child := os.fork()):
            die_at(number)
            train(out, overwrite=True)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) == 0:
            break
        assert status == -signal.SIGKILL
        shutil.copytree(out, root / f"killed-{number}", symlinks=True)
        train(out, resume=True, overwrite=number == 0)  # before its first write, a run has left no word of itself
