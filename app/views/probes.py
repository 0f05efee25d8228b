"""What can be read from each layer?"""

from typing import Any

import streamlit as st

from bertology.app import state
from bertology.app.calls import Call, call
from bertology.app.charts import chart, table
from bertology.app.files import pick_data, workspace_files
from bertology.app.inputs import examples
from bertology.app.jobs.panel import command, result_job_button
from bertology.app.messages import explain, guarded
from bertology.app.saved import Saved, find_results, pick_result, show_saved
from bertology.app.subject import Subject, current_subject
from bertology.model.sites import parse_layers
from bertology.model.text.tokenizer import MASK
from bertology.probes.engine.settings import PROBE_POOLINGS, PROBES
from bertology.workbench import AmnesicReport, ProbeReport
from bertology.workbench.analyses.probing.applying import labels_words
from bertology.workbench.demo import EXAMPLES

# Task: its label, the demo's files for it (with {} for train or test), and the catalogue's layout.
_TREEBANK = ("{}.conllu", "conllu")
_TASKS = {
    "upos": ("Part of speech", *_TREEBANK),
    "xpos": ("Fine part of speech", *_TREEBANK),
    "deprel": ("Dependency relation", *_TREEBANK),
    "Number": ("Number", *_TREEBANK),
    "depth": ("Depth in the tree", *_TREEBANK),
    "distance": ("Tree distance", *_TREEBANK),
    "arc-label": ("Label of an arc", *_TREEBANK),
    "bio": ("Entity tags", "entities-{}.bio", "bio"),
    "entity": ("Type of an entity", "entities-{}.bio", "bio"),
    "coreference": ("Coreference", "coreference-{}.tsv", "gap"),
    "senses": ("Word senses", "senses-{}.data.txt", "wic"),
    "sentence-class": ("Class of a text", "classes-{}.tsv", "glue"),
    "sentence-number": ("Number for a text", "numbers-{}.tsv", ""),
}
_MOST_ROWS = 1000


def new_probe(subject: Subject, amnesic: bool = False) -> None:
    prefix = "erase-" if amnesic else ""
    typed = state.get(f"{prefix}task")
    tasks = ["upos", "xpos", "deprel", "Number", "depth", "bio"] if amnesic else list(_TASKS)
    first, second, third = st.columns([2, 3, 3])
    with first:
        task = state.select(
            "Task",
            f"{prefix}task",
            list(dict.fromkeys([*tasks, typed or tasks[0]])),
            show=lambda name: _TASKS.get(name, [name])[0],
            accept_new_options=True,
            help="Or type any CoNLL-U feature, such as Tense.",
        )
    _, files, layout = _TASKS.get(task, _TASKS["upos"])
    with second:
        train = pick_data("Fit on", f"train-{layout}", [files.format("train")], layouts=[layout])
    with third:
        # Only the training file's own sibling is suggested: another corpus's would be a silent mismatch.
        paired = train and train.endswith("/" + files.format("train"))
        sibling = train.removesuffix(files.format("train")) + files.format("test") if train and paired else None
        twin = [name for name, path in workspace_files().items() if path == sibling]
        test = pick_data("Score on", f"test-{layout}", twin, layouts=[layout], blank="A held-out fifth")

    flags: dict[str, object] = {"task": task, "train": train, "test": test, "ablate": subject.ablated}
    source = subject.source
    with st.container(horizontal=True, vertical_alignment="bottom"):
        flags["layers"] = layers = state.text(
            "Layers", f"{prefix}layers", placeholder="All", help="Such as 0,7 or 4-8.", width=100
        )
        if not amnesic:
            flags["probe"] = "structural" if task == "distance" else state.select("Probe", "probe", PROBES, width=130)
            flags["pooling"] = state.select("Pooling", "pooling", PROBE_POOLINGS, width=110)
            flags["controls"] = "all" if state.toggle("Controls", "controls", True) else "none"
            if state.toggle("Each head", "each-head"):
                numbers = filter(None, parse_layers(layers or None, subject.wb.config.layers))
                flags |= {
                    "site": [f"layer.{number}.head.*.z" for number in numbers] or ["layer.0.head.*.z"],
                    "layers": None,
                }
            if subject.snapshots and state.toggle("All snapshots", "all-snapshots"):
                flags["snapshots"], source = True, subject.run
        name = "amnesic" if amnesic else "probe"
        arguments = command(name, [source], **flags)
        result_job_button("Run", f"{name} {task} on {subject.name}", arguments, f"{prefix}report", disabled=not train)


def results(reports: dict[str, Saved], chosen: str) -> None:
    load = reports[chosen].load
    report: ProbeReport = load.value()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kinds = [kind for kind in report.figure_kinds if kind not in ("confusion", "classes")]
        kind = (
            state.switch("Figure", "report-figure", {kind: kind.title() for kind in kinds})
            if len(kinds) > 1 and not state.get("compare")
            else kinds[0]
        )
        metric = state.select("Metric", "metric", list(report.frame["metric"].unique()), report.metric, width=240)
        others = state.several(
            "Compare with",
            "compare",
            [name for name in reports if name != chosen],
            show=lambda name: reports[name].label,
        )
    with guarded():
        if others:
            chart(
                call("compare_probes", [reports[name].load for name in (chosen, *others)]), name="probes", metric=metric
            )
        else:
            chart(load, kind, name=f"probe-{report.task}", metric=None if kind == "mix" else metric)
    table(report.summary)


def _pick_fit(report: ProbeReport, step: int | None = None) -> dict[str, Any]:
    """Which of the report's probes is meant. By default the last step, and its best site."""
    steps = sorted({fit["step"] for fit in report.fits if fit["step"] is not None})
    where: dict[str, Any] = {}
    if len(steps) > 1:
        where["step"] = step if step in steps else state.select("Step", "fit-step", steps, steps[-1], width=130)
    sites = list(dict.fromkeys(fit["site"] for fit in report.fits))
    return where | {"site": state.select("Site", "site", sites, report.choose(**where)["site"], width=200)}


def mistakes(load: Call) -> None:
    report: ProbeReport = load.value()
    if report.probe == "structural":
        st.info("This probe predicts trees, not labels. See its mistakes under “Your sentence”, beside the gold trees.")
        return
    with st.container(horizontal=True):
        where = _pick_fit(report)
        rows = load.then("mistakes", **where).value()
        for column in ("gold", "predicted") if "confusion" in report.figure_kinds else ():
            label = state.select(
                column.title(), column, ["", *report.classes], show=lambda name: name or "Any", width=160
            )
            rows = rows[rows[column] == label] if label else rows
    if "confusion" in report.figure_kinds:
        chart(load, "confusion", name="confusion", **where)
    st.caption(
        f"{len(rows):,} mistakes" + (f"; the first {_MOST_ROWS:,} are shown." if len(rows) > _MOST_ROWS else ".")
    )
    table(rows.head(_MOST_ROWS))


def own_sentence(subject: Subject, load: Call) -> None:
    report: ProbeReport = load.value()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        where = _pick_fit(report, subject.wb.step)
        sentence: str | Call
        if labels_words(report.task) and state.toggle("A test sentence, beside its gold analysis", "gold"):
            sentence = load.then(
                "sentence", state.number("Sentence", "sentence", 0, 0, len(report.texts) - 1, width=140)
            )
        else:
            sentence = state.text("Text", "probed", next(text for text, _ in examples(subject) if MASK not in text))
        pair = state.text("Second text", "probed-pair", EXAMPLES.pair[1]) if report.provenance.get("pairs") else None
    reading = load.then("apply", subject.load, sentence, pair=pair, hooks=subject.hooks, **where)
    chart(reading, name="probe-reading")
    table(reading.value().frame)


def show() -> None:
    reports = find_results(ProbeReport)
    tabs = {
        "results": "Results",
        "mistakes": "Mistakes",
        "sentence": "Your sentence",
        "new": "New probe",
        "amnesic": "Amnesic",
    }
    tab = state.tabs("probes", tabs)
    if tab == "amnesic":
        explain(
            "What the model's own predictions lose when a property is erased, beside a random erasure.",
            "the erasure is linear, and takes correlated properties with it.",
        )
        with st.container(border=True):
            new_probe(current_subject(), amnesic=True)
        show_saved("erase-report", AmnesicReport)
        return
    explain(
        "How well a simple classifier reads a property from each layer, beside baselines and with 95% intervals.",
        "what can be read is not always used by the model; see Amnesic.",
    )
    if tab == "new" or not reports:
        with st.container(border=True):
            new_probe(current_subject())
    if not reports:
        return
    chosen = pick_result("Saved result", "report", reports)
    if tab == "mistakes":
        mistakes(reports[chosen].load)
    elif tab == "sentence":
        own_sentence(current_subject(), reports[chosen].load)
    else:
        results(reports, chosen)


if __name__ == "__main__":
    show()
