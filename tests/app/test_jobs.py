"""Jobs are real processes."""

import time

import pytest

from bertology.app.jobs.process import list_jobs, start_job
from bertology.model import BertologyError

pytestmark = pytest.mark.slow


def wait_until(condition):
    for _ in range(1800):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("It never happened.")


@pytest.fixture(autouse=True)
def end_our_jobs():
    yield
    for job in list_jobs():
        while job.status == "running":
            job.cancel()
            time.sleep(0.1)


@pytest.mark.parametrize(
    ("page", "address", "command"),
    [
        ("attention", {"attention": "corpus", "measure": "clusters"}, "heads"),
        ("predictions", {"predictions": "pairs"}, "score"),
        ("attribution", {"attribution": "file", "faithfulness-limit": 2}, "faithfulness"),
        ("interventions", {"interventions": "file"}, "ablate"),
        ("interventions", {"interventions": "file", "analysis": "patch"}, "patch"),
        ("interventions", {"interventions": "file", "analysis": "prune"}, "prune"),
        ("probes", {"probes": "amnesic", "erase-layers": 1}, "amnesic"),
        ("representations", {"representations": "corpus", "geometry": "snapshots"}, "geometry"),
        ("training", {"training": "finetune", "epochs": 1}, "finetune"),
    ],
)
def test_a_job_lands_in_the_workspace_and_a_new_browser_shows_it(visit, page, address, command):
    app = visit(page, **address)
    charts = len(app.get("plotly_chart"))
    app.button(key=f"start {command}").click().run()
    (job,) = list_jobs()
    wait_until(lambda: job.status != "running")
    assert job.status == "done", job.log
    again = visit(page, **address, jobs=job.name)
    assert not again.error and len(again.get("plotly_chart")) == charts + 1


def test_cancelling_pretraining_saves_it(visit, workspace):
    app = visit("training", training="pretrain", pieces=300)
    app.button(key="start pretrain").click().run()
    (job,) = list_jobs()
    log = workspace / "my-bert/metrics.jsonl"
    wait_until(lambda: job.status != "running" or (log.exists() and len(log.read_text().splitlines()) > 2))
    app.run()
    assert app.get("plotly_chart") and app.sidebar.get("progress"), job.log
    app.button(key=f"cancel {job.name}").click().run()
    wait_until(lambda: job.status != "running")
    assert job.status == "cancelled" and "--resume" in job.log and (workspace / "my-bert/state.safetensors").exists()


def test_cancelled_fine_tuning_goes_on_from_its_save(visit, workspace):
    def start(**address):
        visit("training", training="finetune", epochs=100, **address).button(key="start finetune").click().run()
        return list_jobs()[0]

    job, log = start(), workspace / "my-classes/metrics.jsonl"
    wait_until(lambda: job.status != "running" or (log.exists() and len(log.read_text().splitlines()) > 2))
    job.cancel()
    wait_until(lambda: job.status != "running")
    assert job.status == "cancelled", job.log
    job = start(**{"finetune-resume": True})
    wait_until(lambda: job.status != "running")
    assert job.status == "done" and "goes on from its save" in job.log, job.log


def test_a_failed_job_shows_its_message_and_only_two_run_at_once(visit):
    jobs = [start_job("Wrong", ["probe", "--task=upos", "--train=absent.conllu", "small"], {}) for _ in range(2)]
    with pytest.raises(BertologyError, match="2 jobs are running"):
        start_job("Third", ["--help"], {})
    wait_until(lambda: all(job.status == "failed" for job in jobs))
    assert "absent" in visit().sidebar.error[0].value
    assert not visit(host="0.0.0.0").sidebar.error  # the owner's jobs are not a visitor's to see
