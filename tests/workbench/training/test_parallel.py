import json
import os
import socket
import subprocess
import sys

import pandas as pd
import pytest
import torch

from bertology.model.checkpoints import load_checkpoint
from bertology.workbench.training import read_run


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_give_the_curve_of_one_with_the_same_global_batch(train, corpus, settings, tmp_path):
    # Seven rows a step divide evenly neither between the processes nor into their accumulated parts.
    changes = {"dropout": 0.0, "steps": 20, "vocab_size": 70}
    recipe = {name: value for name, value in (settings | changes).items() if name not in ("vocab", "device")}
    (tmp_path / "recipe.toml").write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in recipe.items()))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    finished = subprocess.run(
        [
            sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1",
            f"--master-port={port}", "-m", "bertology.workbench", "pretrain", corpus, "--out", tmp_path / "two",
            "--recipe", tmp_path / "recipe.toml", "--accumulate", "2", "--device", "cpu", "--format", "csv",
        ],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True, text=True, timeout=600,
    )  # fmt: skip
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("mlm_loss") == 1
    one, two = train(tmp_path / "one", vocab=None, **changes), read_run(tmp_path / "two")
    assert two.finished and two.provenance["machine"]["processes"] == 2 and len(two.history) == 21
    pd.testing.assert_frame_equal(*(run.history.drop(columns="seconds") for run in (one, two)), rtol=1e-4)
    states = (load_checkpoint(run.folder).model.state_dict() for run in (one, two))
    torch.testing.assert_close(*states, atol=1e-3, rtol=0)
