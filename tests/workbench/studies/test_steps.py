"""Experiment files with groups, conditions and training steps."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bertology.model.progress import show_progress
from bertology.workbench import BertologyError, Workbench, ablate, compare, load_result, read_run, run_experiment
from bertology.workbench.studies import training
from support.contract import TREES
from support.models import load_oracle
from support.studies import PAIRS

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")


def test_models_are_trained_over_seeds_and_then_compared(trained_grid, tmp_path, monkeypatch):
    report = run_experiment(trained_grid(), out=(out := tmp_path / "out"))
    assert report.failures.empty and list(report.folders) == [
        f"{name}/seed-{n}" for name in ("ours", "tuned") for n in (0, 1)
    ]
    ours = [report.folders[f"ours/seed-{seed}"] for seed in (0, 1)]
    assert [read_run(folder).provenance["seed"] for folder in ours] == [0, 1]
    assert ours[1] in (Path(report.folders["tuned/seed-1"]) / "finetuning.json").read_text()
    hooks = {"intact": None, "no mlp": ablate(layers="1:mlp")}
    direct = compare("score", tmp_path / "texts.csv", models={"ours": ours}, hooks=hooks)
    pd.testing.assert_frame_equal(load_result(out / "results.parquet").study("score").summary, direct.summary)
    assert pd.read_csv(out / "analyses/score.test.csv")["p"].tolist() == pytest.approx(direct.tests()["p"].tolist())
    assert (out / "analyses/score.tex").read_text() == direct.table(against="intact").to_latex()
    assert (out / "analyses/anisotropy.pdf").is_file() and list(report.table("score"))[:4] == list(direct.frame)[:4]
    curves = np.array([result.anisotropy for result in report.study("anisotropy").results])
    paired = stats.ttest_rel(curves[2:], curves[:2]).pvalue
    assert pd.read_csv(out / "analyses/anisotropy.test.csv")["p_uncorrected"].tolist() == pytest.approx(paired)

    monkeypatch.setattr(training, "pretrain", None)
    relabelled = run_experiment(trained_grid(label="noun"), out=out)
    assert (relabelled.computed, relabelled.reused, len(relabelled.failures)) == (2, 6, 0)
    assert len(Workbench.load(relabelled.folders["tuned/seed-0"]).config.labels) == 10


def test_each_seed_is_pretrained_further(trained_grid, no_figures):
    path = trained_grid()
    further = '[[pretrain]]\nname = "adapted"\nbase = "ours"\ncorpus = "corpus.txt"\nsteps = 2\nbatch_tokens = 256\n'
    path.write_text(path.read_text().replace("[[finetune]]", further + "[[finetune]]"))
    report = run_experiment(path)
    assert report.failures.empty
    for seed in (0, 1):
        base = Workbench.load(report.folders[f"ours/seed-{seed}"]).checkpoint.fingerprint()
        assert read_run(report.folders[f"adapted/seed-{seed}"]).provenance["base_weights"] == base


def test_a_killed_training_goes_on_and_changed_data_trains_anew(trained_grid, tmp_path, no_figures):
    def kill(task, done, total, detail):
        if list(tmp_path.glob("out/models/ours/seed-1*/state.safetensors")):
            raise KeyboardInterrupt

    with show_progress(kill), pytest.raises(KeyboardInterrupt):
        run_experiment(trained_grid(8), out=tmp_path / "out")
    resumed, unbroken = (run_experiment(trained_grid(8), out=tmp_path / name) for name in ("out", "fresh"))
    pd.testing.assert_frame_equal(resumed.study("anisotropy").summary, unbroken.study("anisotropy").summary)
    (tmp_path / "corpus.txt").write_text("\n\n".join(PAIRS["bad"] + " . " + PAIRS["bad"]))
    assert not {*run_experiment(trained_grid(8), out=tmp_path / "out").folders.values()} & {*resumed.folders.values()}


def test_a_seed_that_fails_takes_only_its_own_descendants(trained_grid, monkeypatch, no_figures):
    real = training.pretrain
    monkeypatch.setattr(training, "pretrain", lambda **options: real(**options) if options["seed"] else 1 / 0)
    report = run_experiment(trained_grid())
    assert report.failures["model"].tolist() == ["ours/seed-0", "tuned/seed-0"]
    study = report.study("anisotropy")
    assert study.places["model"].tolist() == ["ours/seed-1", "tuned/seed-1"] and len(study.failures) == 2


def test_the_checkpoints_of_transformers_trainer_are_one_seed(tiny, tmp_path, no_figures):
    for step in (1000, 500):
        tiny().save(tmp_path / f"out/checkpoint-{step}")
    PAIRS.to_csv(tmp_path / "pairs.csv", index=False)
    entry = '[[analyses]]\nanalysis = "score_pairs"\npairs = "pairs.csv"'
    (tmp_path / "a.toml").write_text(f"models = {{a = 'out/checkpoint-*'}}\n{entry}")
    direct = compare("score_pairs", PAIRS, models={"a": str(tmp_path / "out/checkpoint-*")})
    for study in (direct, run_experiment(tmp_path / "a.toml").study("score_pairs")):
        assert study.places[["step", "seed", "final"]].to_numpy().tolist() == [[500, 0, False], [1000, 0, True]]
        assert any("snapshots of one seed" in notice for notice in study.notices)


def test_one_run_is_one_seed_however_its_folders_are_spelled(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, tokenizer = load_oracle(Workbench(replace(tiny().checkpoint, step=8)).save("base"), "pretraining")
    for step in (500, 1000):  # each config.json still says 8
        model.save_pretrained(f"out/checkpoint-{step}")
        tokenizer.save_pretrained(f"out/checkpoint-{step}")
    study = compare("score_pairs", PAIRS, models={"a": ["out/checkpoint-500", tmp_path / "out/checkpoint-1000"]})
    assert study.places[["step", "seed"]].to_numpy().tolist() == [[500, 0], [1000, 0]]


def test_a_run_is_no_second_seed_beside_its_checkpoints(seeds, tiny, tmp_path):
    (run,) = seeds(0, steps=[0, 2, 4])
    for name in ("out", "out/checkpoint-5", "out/final"):
        tiny().save(tmp_path / name)
    early = f"{run}/snapshots/step-0000002"
    for models in ([early, run], [run, f"{run}/snapshots/*"], [tmp_path / "out/checkpoint-*", tmp_path / "out"]):
        with pytest.raises(BertologyError, match="one run as two seeds"):
            compare("score_pairs", PAIRS, models={"a": models})
    assert len(compare("score_pairs", PAIRS, models={"early": early, "late": run}).summary) == 2
    beside = compare("score_pairs", PAIRS, models={"a": [tmp_path / "out/checkpoint-5", tmp_path / "out/final"]})
    assert any("counts as a seed of its own" in notice for notice in beside.notices)


def test_a_name_does_not_override_the_step_that_our_trainer_recorded(tiny, tmp_path):
    for name, step in (("step2", 8), ("step4", 4)):
        Workbench(replace(tiny().checkpoint, step=step)).save(tmp_path / name)
    Workbench(replace(tiny().checkpoint, step=1)).save(tmp_path / "step4/snapshots/step-0000001")
    assert Workbench.load(tmp_path / "step2").step == 8
    study = compare("score_pairs", PAIRS, models={"a": str(tmp_path / "step*")}, snapshots=True)
    assert study.places[["step", "seed"]].to_numpy().tolist() == [[8, 0], [1, 1], [4, 1]]
    assert any("count as seeds" in notice for notice in study.notices)


def test_sites_that_only_the_second_model_tells_apart_are_not_averaged(tiny):
    options = {"train": TREES, "test": TREES, "controls": "none", "C": 1.0, "sites": "layer.3.out,final"}
    study = compare("probe", "upos", models={"post": tiny(), "pre": tiny("gpt2")}, **options)
    assert study.summary[["group", "site"]].to_numpy().tolist() == [["post", "out"], ["pre", "out"], ["pre", "final"]]


def test_groups_of_models_that_exist(seeds, tmp_path, cli, no_figures):
    PAIRS.to_csv(tmp_path / "pairs.csv", index=False)
    pattern, (other,) = seeds(0, 1, steps=[11])[0][:-1] + "*", seeds(2)
    entry = '[[analyses]]\nanalysis = "score_pairs"\npairs = "pairs.csv"\nmeasure = "good_score"\nagainst = "b"\n'
    (tmp_path / "a.toml").write_text(f"models = {{a = '{pattern}', b = ['{other}']}}\n{entry}")
    shown = cli("run", tmp_path / "a.toml", "--out", tmp_path / "out")
    direct = compare("score_pairs", PAIRS, models={"a": pattern, "b": other}, measure="good_score")
    assert direct.summary["n"].tolist() == [2, 1] and "single model" in shown.err
    assert f"{direct.test('a', 'b')['difference'][0]:.4f}" in shown.out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("vocab_size", "vocab_sise", "pretrain 1: .*vocab_sise"),
        ("steps = 4", "steps = -4", "steps must be"),
        ("seeds = 2", "seed = 2", "Write `seeds`"),
        ("seeds = 2", "seeds = 0", "seeds must be"),
        ("epochs = 1", "epoch = 1", "finetune 1: Unknown option of finetune 'epoch'"),
        ("epochs = 1", "seeds = 3", "Each of the 2 models of ours gets one seed"),
        ('name = "tuned"', 'name = "ours"', "Two groups are called 'ours'"),
        ('["ours"]', '["our"]', "Unknown group 'our'"),
        ("{layers =", "{layer =", "Unknown part to ablate 'layer'"),
        ("groups =", 'ablate = "1-1"\ngroups =', "ablate or conditions"),
    ],
)
def test_a_mistake_is_refused_before_any_training(old, new, message, trained_grid, tmp_path):
    path = trained_grid()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(BertologyError, match=message):
        run_experiment(path, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
