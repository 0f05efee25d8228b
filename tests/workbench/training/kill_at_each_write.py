"""`FOLDER REQUEST`: for each n, SIGKILL a run before its n-th rename, check what it left, and resume it.

Each run is a fork, so that torch is loaded only once.
"""

import itertools
import json
import os
import signal
import sys
import warnings
from pathlib import Path

from bertology.model.checkpoints import load_checkpoint
from bertology.model.snapshots import list_snapshots
from bertology.workbench.training import pretrain


def train(folder):
    os.environ["BERTOLOGY_WORKSPACE"] = str(folder)
    pretrain(out=folder / "run", resume=True, **json.loads(sys.argv[2]))


def die_at(number):
    calls, replace = itertools.count(), Path.replace

    def counted(path, target):
        if next(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(path, target)

    Path.replace = counted


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    train(Path(sys.argv[1]) / "whole")
    for number in itertools.count():
        folder = Path(sys.argv[1]) / f"killed-{number}"
        if not (child := os.fork()):
            die_at(number)
            train(folder)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) == 0:
            break
        assert status == -signal.SIGKILL
        assert (folder / "run/config.json").exists() or 2 not in list_snapshots(folder / "run")  # step 1 wrote it
        for model in [folder / "run", *list_snapshots(folder / "run").values()]:
            if (model / "config.json").exists():
                load_checkpoint(model)
        train(folder)
