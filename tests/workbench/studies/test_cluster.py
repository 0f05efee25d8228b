import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from bertology.workbench.studies import run_experiment, work

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")]


def test_a_real_cluster_gives_the_same_results(grid, tmp_path, monkeypatch, cli):
    tasks = [{"task": "upos", "seeds": 2}, {"task": "distance", "seeds": 1}, {"task": "deprel", "ablate": "9-9"}]
    path = grid(tasks=tasks, controls="all")
    local = run_experiment(path, out=tmp_path / "local")
    scores = tmp_path / "scores.toml"
    scores.write_text('models = ["bert"]\n[[analyses]]\nanalysis = "score"\nsentences = "test.conllu"\n')
    assert (local.computed, len(local.failures)) == (6, 2)

    monkeypatch.setenv("BERTOLOGY_CACHE", str(tmp_path / "workers-cache"))
    monkeypatch.setattr(work, "fit_probes", None)  # nothing can be computed in this process
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", memory_limit=0
    ) as cluster:
        spread = run_experiment(path, out=tmp_path / "spread", scheduler=cluster.scheduler_address)
        again = cli("run", path, "--out", tmp_path / "spread", "--scheduler", cluster.scheduler_address)
        scored = run_experiment(scores, out=tmp_path / "scored", scheduler=cluster.scheduler_address)
    pd.testing.assert_frame_equal(scored.table("score"), run_experiment(scores).table("score"))
    pd.testing.assert_frame_equal(spread.frame, local.frame)
    pd.testing.assert_frame_equal(spread.failures, local.failures)
    assert "0 computed, 6 kept" in again.err


def test_a_worker_that_is_killed_while_it_trains_costs_nothing(trained_grid, tmp_path):
    path, out = trained_grid(steps=150), tmp_path / "spread"
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**options, memory_limit=0) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        pids = client.run(os.getpid)
        running = pool.submit(run_experiment, path, out=out, scheduler=cluster.scheduler_address)
        while not (list(out.glob("models/ours/*/state.safetensors")) or running.done()):
            time.sleep(0.01)
        busy = next(address for address, tasks in client.processing().items() if any("train" in key for key in tasks))
        os.kill(pids[busy], signal.SIGKILL)
        spread = running.result(timeout=300)
        assert pids[busy] not in client.run(os.getpid).values()
    local = run_experiment(path, out=tmp_path / "local")
    assert spread.failures.empty and spread.computed == 8
    for name in local.names:
        pd.testing.assert_frame_equal(spread.study(name).summary, local.study(name).summary, atol=1e-3)


def test_a_scheduler_that_does_not_answer_is_one_plain_error(grid, cli):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        ours.bind(("127.0.0.1", 0))  # held, but not listening
        finished = cli("run", grid(), "--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert finished.status == 2
    assert "Cannot reach a Dask scheduler" in finished.err
