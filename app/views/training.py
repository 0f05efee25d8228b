"""How does the model come to be, and when do its heads take shape?"""

import re

import streamlit as st

from bertology.app import state
from bertology.app.access import is_owner
from bertology.app.calls import Call, call
from bertology.app.charts import chart, table
from bertology.app.files import pick_data
from bertology.app.inputs import text_input
from bertology.app.jobs.panel import command, job_button
from bertology.app.jobs.process import list_jobs
from bertology.app.messages import explain, guarded, literal
from bertology.app.saved import find_results, pick_result
from bertology.app.subject import Subject, available_models, current_subject, model_name, short_path
from bertology.model import BertologyError
from bertology.model.config import SIZES
from bertology.model.finetuning.tasks import TASKS
from bertology.workbench import ProbeReport
from bertology.workbench.workspace import workspace

_DEMO_FILES = {
    "classes": "classes-{}.tsv",
    "number": "numbers-{}.tsv",
    "tags": "entities-{}.bio",
    "ner": "entities-{}.bio",
    "upos": "{}.conllu",
    "squad": "questions-{}.json",
    "swag": "choices-{}.csv",
}


def curves() -> None:
    explain(
        "A run's loss and accuracy, updated while it trains.",
        "the training loss also moves with the length of the inputs and the masking rate; trust the held-out one.",
    )
    logs = sorted(workspace().glob("*/metrics.jsonl"), key=lambda log: -log.stat().st_mtime)
    training = {job.opens["run"] for job in list_jobs() if "run" in job.opens and job.status == "running"}
    if not (runs := list(dict.fromkeys([*training, *(log.parent.name for log in logs)]))):
        st.info("The workspace has no training run yet.")
        return
    run = state.select("Run", "run", runs, model_name(), width=320)
    live = run in training or not (workspace() / run / "config.json").exists()
    st.fragment(_draw_curves, run_every=3 if live else None)(run)


def _draw_curves(run: str) -> None:
    folder = workspace() / run
    if not (log := folder / "metrics.jsonl").exists() or not log.stat().st_size:
        st.info("The run is preparing its data. Its curves appear here as it trains.")
        return
    with guarded():
        result = call("read_run" if (folder / "run.json").exists() else "read_finetuning_log", short_path(folder))
        kinds = result.value().kinds
        for kind, column in zip(kinds, st.columns(len(kinds), gap="medium"), strict=True):
            with column:
                chart(result, kind, name=f"training-{kind}", half=True)
        table(result.value().frame.tail(20))


def snapshots(subject: Subject) -> None:
    if not subject.snapshots:
        st.info("This model has no snapshots. Choose one that was pretrained here, such as the demo.")
        return
    given = text_input(subject)
    explain(
        "One head at each stage of training, and the probe scores over the same steps.",
        "with another seed, the same job goes to another head.",
    )
    steps = {step: short_path(folder) for step, folder in subject.snapshots.items()}
    left, right = st.columns(2, gap="medium")
    with left, guarded():
        with st.container(horizontal=True, gap="medium"):
            head = state.select("Layer-head", "head", subject.heads, width=110)
            step = state.slide("Training step", "step", list(steps), max(steps))
        trace = Subject(subject.name, subject.run, steps[step]).trace(given.text, given.one_pair)
        chart(trace.then("attention_map", head), name=f"head-{head}-step-{step}", half=True)
    with right, guarded():
        series = {
            name: saved for name, saved in find_results(ProbeReport).items() if "steps" in saved.result.figure_kinds
        }
        if series:
            chosen = pick_result("Probe over the snapshots", "series", series)
            chart(series[chosen].load, "steps", name="probe-by-step", half=True)
        else:
            st.info("To see a probe score emerge, run one with “All snapshots” under Probes, New probe.")


def side_by_side(subject: Subject) -> None:
    given = text_input(subject)
    explain(
        "The same text in two models, and the difference word by word.",
        "heads with the same number in separately trained models have nothing to do with each other.",
    )
    models: dict[str, str] = {f"step {step}": short_path(folder) for step, folder in subject.snapshots.items()}
    models |= {subject.name: subject.run} | available_models()
    maps: list[Call] = []
    for column, first in zip(st.columns(2, gap="medium"), (True, False), strict=True):
        with column, guarded():
            with st.container(horizontal=True):
                if first:
                    step = "" if subject.source == subject.run else f", step {subject.wb.step}"
                    st.text_input("Model", subject.name + step, disabled=True)
                else:  # by default nothing that would have to be downloaded
                    name = state.select(
                        "Beside", "beside", list(models), "step 0" if subject.snapshots else subject.name
                    )
                    subject = Subject(name, models[name], models[name])
                head = state.select(
                    "Layer-head", "head" if first else "other-head", subject.heads, state.get("head"), width=110
                )
            trace = subject.trace(given.text, given.one_pair)
            maps.append(trace.then("attention_map", head, words=True))
            chart(maps[-1], name=f"model-{len(maps)}", half=True)
            if subject.wb.config.predicts_words and subject.wb.tokenizer.mask_id in trace.value().alignment.ids:
                st.markdown(f"Fills in: {literal(trace.then('fill_mask').value().filled)}")
    if len(maps) == 2:
        chart(maps[0].then("difference", maps[1]), name="difference")


def _run_name(name: str, default: str) -> str:
    typed = state.text("Name of the run", name, default, width=200)
    if not re.fullmatch(r"\w[\w.-]{0,80}", typed) or typed in ("results", "data", "uploads"):
        raise BertologyError("Name the run with letters, digits, dots and dashes, and not results, data or uploads.")
    return typed


def pretrain() -> None:
    explain(
        "Train a new BERT on your own text. The run goes on if you close this page.",
        "a few minutes give a model to study, not one that rivals bert-base.",
    )
    corpus = pick_data("Corpus: a file or a folder of text", "corpus", ["corpus.txt"], layouts=["conllu"])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = _run_name("pretrain-name", "my-bert")
        flags: dict[str, object] = {
            "size": state.select("Size", "size", list(SIZES), show=lambda size: f"{size} ({SIZES[size]})", width=190),
            "vocab_size": state.number("Pieces", "pieces", 8000, 100, 500_000, step=1000, width=150),
            "minutes": state.number("Minutes", "minutes", 3, 1, 100_000, width=130),
            "seed": state.number("Seed", "seed", 0, 0, 2**31, width=120),
            "recipe": state.switch("Recipe", "recipe", {"fast": "Fast", "original": "Original"}),
        }
    with st.container(horizontal=True, gap="medium"):
        flags["no_next_sentence"] = not state.toggle("Next sentence", "next-sentence", True)
        for flag, label in (
            ("whole_word", "Whole-word masking"),
            ("cased", "Cased"),
            ("causal", "Left to right only"),
            ("resume", "Resume a run of this name"),
        ):
            flags[flag] = state.toggle(label, flag)
    arguments = command("pretrain", [corpus or ""], out=short_path(workspace() / name), **flags)
    job_button(
        "Start pretraining", f"Pretraining {name}", arguments, {"run": name, "training": "curves"}, disabled=not corpus
    )


def finetune(subject: Subject) -> None:
    explain(
        "Give the model in the sidebar a task head, and train it.",
        "on small data, scores vary by several points from seed to seed.",
    )
    first, second, third = st.columns([1, 3, 3])
    with first:
        task = state.select("Task", "finetune-task", list(TASKS))
    files, layouts = _DEMO_FILES.get(task), ["glue", "bio", "conllu", "squad", "choices"]
    with second:
        train = pick_data(
            "Training data", f"finetune-{task}", [files.format("train")] if files else [], layouts=layouts
        )
    with third:
        dev = pick_data("Scored on", f"finetune-{task}-dev", [], layouts=layouts, blank="A held-out tenth")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = _run_name("finetune-name", f"my-{task}")
        epochs = state.number("Epochs", "epochs", 3, 1, 1000, width=130)
        seed = state.number("Seed", "seed", 0, 0, 2**31, width=120)
        freeze = state.select(
            "Freeze up to layer", "freeze", ["none", *map(str, range(subject.wb.config.layers + 1))], width=160
        )
    flags = {
        "task": task,
        "train": train,
        "dev": dev,
        "epochs": epochs,
        "seed": seed,
        "freeze": None if freeze == "none" else freeze,
        "resume": state.toggle("Resume a run of this name", "finetune-resume"),
    }
    arguments = command("finetune", [subject.source], out=short_path(workspace() / name), **flags)
    job_button(
        "Start fine-tuning", f"Fine-tuning {name}", arguments, {"run": name, "training": "curves"}, disabled=not train
    )


def show() -> None:
    tabs = {"curves": "Curves", "snapshots": "Snapshots", "compare": "Side by side"}
    tab = state.tabs("training", tabs | ({"pretrain": "Pretrain", "finetune": "Fine-tune"} if is_owner() else {}))
    if tab in ("curves", "pretrain"):
        (curves if tab == "curves" else pretrain)()
    else:
        {"snapshots": snapshots, "compare": side_by_side, "finetune": finetune}[tab](current_subject())


if __name__ == "__main__":
    show()
