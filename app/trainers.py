"""The forms that start pretraining and fine-tuning."""

import re
from typing import Any

import streamlit as st

from bertology import workbench
from bertology.app import advice, controls
from bertology.app.calls import Call, Stored, short_path
from bertology.app.files import pick_data
from bertology.app.forms import Form
from bertology.app.jobs.panel import job_for, start
from bertology.app.messages import explain, literal
from bertology.app.preview import pick_columns
from bertology.app.readers import named_reader
from bertology.app.subject import Subject
from bertology.model import BertologyError
from bertology.model.config import SIZES
from bertology.model.finetuning.tasks import TASKS
from bertology.model.training.recipe import RECIPES
from bertology.workbench.core.declaration import declaration_of
from bertology.workbench.training import run_state
from bertology.workbench.workspace import workspace

_RECIPES = {"fast": "Fast", "grammar": "Grammar", "original": "Original"}
_DEMO_FILES = {
    "classes": "classes-train.tsv",
    "number": "numbers-train.tsv",
    "tags": "entities-train.bio",
    "ner": "entities-train.bio",
    "upos": "train.conllu",
    "squad": "questions-train.json",
    "swag": "choices-train.csv",
}


def pretrain() -> None:
    explain(
        "Train a new BERT on your own text. The run goes on if you close this page.",
        "a few minutes give a model to study, not one that rivals bert-base.",
    )
    corpus = pick_data("Corpus: a file or a folder of text", "corpus", ["corpus.txt"], layouts=["conllu"])
    columns = pick_columns("corpus", corpus, named_reader("corpus"), {}) if corpus else {}
    recipe = RECIPES[controls.current("recipe", list(_RECIPES))]
    sizes = {} if recipe.size in SIZES.values() else {recipe.size: recipe.size}
    sizes |= {name: f"{name} ({size})" for name, size in SIZES.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = _run_name("pretrain-name", "my-bert")
        advice.offer("Pieces", "vocab_size")
        options: dict[str, Any] = {
            "size": controls.select("Size", "size", list(sizes), show=sizes.__getitem__, width=190),
            "vocab_size": controls.number("Pieces", "pieces", 8000, 100, 500_000, step=1000, width=150),
            "minutes": controls.number("Minutes", "minutes", int(recipe.minutes or 3), 1, 100_000, width=130),
            "seed": controls.number("Seed", "seed", 0, 0, 2**31, width=120),
            "recipe": controls.switch("Recipe", "recipe", _RECIPES),
        }
    with st.container(horizontal=True, gap="medium"):
        if controls.toggle("Next sentence", "next-sentence", recipe.next_sentence) != recipe.next_sentence:
            options["next_sentence"] = not recipe.next_sentence
        switches = {"whole_word": "Whole-word masking", "cased": "Cased", "causal": "Left to right only"}
        options |= {option: True for option, label in switches.items() if controls.toggle(label, option)}
    _start("pretrain", "pretraining", name, corpus, options | ({"columns": columns} if columns else {}))


def finetune(subject: Subject) -> None:
    explain(
        "Give the model in the sidebar a task head, and train it.",
        "on small data, scores vary by several points from seed to seed.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        task = controls.select("Task", "finetune-task", list(TASKS), width=160)
        name = _run_name("finetune-name", f"my-{task}")
    options = Form(
        declaration_of(workbench.finetune),
        "finetune",
        [_DEMO_FILES[task]] if task in _DEMO_FILES else [],
        ["glue", "bio", "conllu", "squad", "choices"],
        fixed={"task": task, "out": None, "resume": False, "overwrite": False},
        front={"epochs": 3, "seed": 0, "freeze": None},
        names={
            "train": f"finetune-{task}",
            "dev": f"finetune-{task}-dev",
            "epochs": "epochs",
            "seed": "seed",
            "freeze": "freeze",
        },
    ).show(subject)
    if subject.off:
        st.caption("Fine-tuning starts from the model with all its heads.")
    _start("finetune", "fine-tuning", name, options and Stored(subject.source), options or {})


def _run_name(name: str, default: str) -> str:
    typed = controls.text("Name of the run", name, default, width=200)
    if not re.fullmatch(r"\w[\w.-]{0,80}", typed) or typed in ("results", "data", "uploads"):
        raise BertologyError("Name the run with letters, digits, dots and dashes, and not results, data or uploads.")
    return typed


def _start(function: str, doing: str, name: str, first: Any, options: dict[str, Any]) -> None:
    folder, job = workspace() / name, job_for("run", name)
    is_live = bool(job and job.is_live)
    if is_taken := any(folder.glob("[!.]*")) or is_live:
        st.info(literal(f"There is a run called {name} already, under “Curves”. A new one needs another name."))
    # For a run whose data has moved, or that did not record where it was.
    if run_state(folder) == "unfinished" and not is_live:
        if function == "pretrain" and controls.toggle(
            "Resume that run with its own settings, on this corpus", "resume"
        ):
            is_taken, options = False, {"columns": options.get("columns"), "resume": True}
        label = "Resume that run on this data. The model and the settings above must be the run's own"
        if function == "finetune" and controls.toggle(label, "finetune-resume"):
            is_taken, options = False, options | {"resume": True}
    if st.button(f"Start {doing}", type="primary", disabled=is_taken or not first, key=f"start {function}"):
        program = Call(function, (first,), {"out": short_path(folder), **options}).script()
        start(f"{doing.capitalize()} {name}", program, {"run": name, "training": "curves"})
