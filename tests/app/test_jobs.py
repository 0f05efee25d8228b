"""Jobs are real processes."""

import time

import psutil
import pytest

from bertology.app.jobs.process import list_jobs, start_job
from bertology.model import BertologyError
from bertology.model.training.run import Run
from support.pages import address, figure_count, plain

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
        while job.is_live:
            job.cancel()
            time.sleep(0.1)


@pytest.mark.parametrize(
    ("page", "asked", "analysis"),
    [
        ("attention", {"attention": "corpus", "measure": "clusters"}, "head_clusters"),
        ("interventions", {"interventions": "file", "analysis": "prune"}, "prune_heads"),
        ("probes", {"probes": "amnesic", "erase-layers": 1}, "amnesic"),
        ("representations", {"representations": "corpus", "geometry": "snapshots"}, "snapshot_cka"),
        ("studies", {"studies": "new", "study-snapshots": True}, "study"),
    ],
)
def test_a_job_lands_in_the_workspace_and_its_link_shows_it(visit, page, asked, analysis):
    app = visit(page, **asked).button(key=f"start {analysis}").click().run()
    (job,) = list_jobs()
    assert not figure_count(app) and app.main.get("progress")  # and no older result in its place
    wait_until(lambda: not job.is_live)
    assert job.status == "done", job.log + job.error
    again = visit(page, **address(app))
    assert not again.error and figure_count(again) == 1


def stop_and_go_on(visit, log):
    (job,) = list_jobs()
    wait_until(lambda: not job.is_live or (log.exists() and len(log.read_text().splitlines()) > 2))
    app = visit("training", run=log.parent.name)
    assert figure_count(app) and app.sidebar.get("progress"), job.log + job.error
    app.button(key=f"cancel {job.name}").click().run()
    wait_until(lambda: not job.is_live)
    assert job.status == "cancelled" and "Stopped and saved" in plain(app.run().sidebar.warning)
    assert "--resume" not in plain(app.warning)
    next(button for button in app.button if button.label == "Go on with this run").click().run()
    return list_jobs()[0]


def test_cancelled_pretraining_goes_on_with_one_click(visit, workspace):
    visit("training", training="pretrain", pieces=300).button(key="start pretrain").click().run()
    job = stop_and_go_on(visit, log := workspace / "my-bert/metrics.jsonl")
    before = log.read_text()
    wait_until(lambda: not job.is_live or len(log.read_text()) > len(before))
    assert job.is_live and log.read_text().startswith(before.splitlines()[0]), job.log + job.error


@pytest.mark.parametrize(
    ("view", "heads", "pairs"),
    [
        ({}, 2, True),
        ({"recipe": "grammar"}, 4, False),
        ({"recipe": "grammar", "size": "tiny", "next-sentence": True}, 2, True),
    ],
)
def test_the_pretraining_form_starts_from_its_recipe_and_trains_what_it_shows(visit, workspace, view, heads, pairs):
    app = visit("training", training="pretrain", pieces=300, **view)
    assert app.toggle(key="next-sentence").value == pairs
    minutes = app.number_input(key="minutes").value
    app.button(key="start pretrain").click().run()
    wait_until((workspace / "my-bert/run.json").exists)
    recipe = Run(workspace / "my-bert").read_record().recipe
    assert (recipe.config(300, 0).heads, recipe.next_sentence) == (heads, pairs)
    assert recipe.minutes == minutes == (20 if view else 3)


def test_cancelled_fine_tuning_goes_on_with_one_click_and_its_name_is_then_taken(visit, workspace):
    visit("training", training="finetune", epochs=100).button(key="start finetune").click().run()
    job = stop_and_go_on(visit, workspace / "my-classes/metrics.jsonl")
    wait_until(lambda: not job.is_live)
    assert job.status == "done" and "goes on from its save" in " ".join(job.notices) + job.log, job.log + job.error
    assert visit("training", training="finetune").button(key="start finetune").disabled


def test_a_failed_run_shows_its_error_and_no_other_runs_curves(visit):
    app = visit("training", training="finetune", **{"finetune-classes": "absent.csv"})
    app.button(key="start finetune").click().run()
    wait_until(lambda: not list_jobs()[0].is_live)
    assert "absent.csv" in plain(app.run().main.error) and not figure_count(app)
    assert not visit(host="0.0.0.0").sidebar.error  # the owner's jobs are not a visitor's to see


def held_by(gate):
    return f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.05)"


def statuses():
    return [job.status for job in reversed(list_jobs())]


def test_jobs_wait_in_order_and_show_their_place(visit, tmp_path):
    jobs = [start_job(f"Job {n}", held_by(tmp_path / str(n)), "probes", {}) for n in range(5)]
    wait_until(lambda: statuses() == ["running"] * 2 + ["waiting"] * 3)
    shown = [bar.proto.text.replace("\\", "") for bar in visit().sidebar.get("progress")]
    assert shown[2:] == [f"Waiting: place {n} in the queue" for n in (1, 2, 3)]
    jobs[2].cancel()
    wait_until(lambda: jobs[4].place == 2)
    (tmp_path / "1").touch()
    wait_until(lambda: statuses() == ["running", "done", "cancelled", "running", "waiting"])
    assert jobs[4].place == 1 and psutil.Process(jobs[4].pid).memory_info().rss < 80 * 2**20  # torch is not loaded yet


def test_one_visitor_cannot_fill_the_queue(workspace, tmp_path):
    for visitor in "aaab":
        start_job("Job", held_by(tmp_path / "gate"), "probes", {}, visitor=visitor)
    with pytest.raises(BertologyError, match="You have 3 jobs"):
        start_job("Job", "", "probes", {}, visitor="a")
