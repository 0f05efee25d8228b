"""The form of a study: an analysis with its stimuli, and the groups, snapshots and conditions to run it on."""

from typing import Any, get_args

import streamlit as st

from bertology.app import advice, controls, stimuli
from bertology.app.calls import Call, Stored, call, short_path
from bertology.app.forms import Form, has_roles, offered_analyses
from bertology.app.messages import literal
from bertology.app.running import run_button
from bertology.app.subject import Subject, available_models
from bertology.model import BertologyError
from bertology.workbench import Result
from bertology.workbench.core.declaration import ANALYSES, Declaration
from bertology.workbench.studies.results import INTACT

_FIRST = {"cloze": "cloze.tsv", "score_pairs": "agreement.tsv", "score": "sentences.txt", "probe": "train.conllu"}
_HEADS = {"apart": "Each model's own", "same": "The same in all", "mean": "Mean of each layer"}


def new_study(subject: Subject) -> None:
    names = [name for name, declared in offered_analyses().items() if _is_comparable(declared)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        shown = list(dict.fromkeys([*_FIRST, *names]))
        name = controls.select("Analysis", "study-analysis", shown, show=lambda one: one.replace("_", " "), width=220)
        is_typed = controls.switch("Stimuli", "stimuli", {"file": "From a file", "typed": "Typed"}) == "typed"
    declared, key = ANALYSES[name], f"study-{name}"
    st.caption(literal(declared.summary))
    fixed: dict[str, Any] = {"snapshots": False} if "snapshots" in declared.parameters else {}
    if is_typed:
        main = next(one.name for one in declared.parameters.values() if has_roles(one))
        fixed[main] = stimuli.typed_table(f"{key}-typed", stimuli.EXAMPLE if name == "cloze" else "")
    by = declared.parameters.get("by")
    front, suggested = {"by": by.default} if by else {}, [_FIRST[name]] if name in _FIRST else []
    form = Form(declared, f"{key}-typed" if is_typed else key, suggested, fixed=fixed, front=front)
    if (options := form.show(subject)) and name == "score_pairs":  # a study is split only by what it is told
        options.setdefault("by", front["by"])

    left, right = st.columns(2, gap="large")
    with left:
        models = _groups(subject)
    with right:
        conditions = _conditions(subject, any(subject.source in members for members in models.values()))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        advice.offer("Every snapshot of each model", "snapshots")
        design: dict[str, Any] = {
            "models": models,
            "hooks": conditions,
            "snapshots": controls.toggle("Every snapshot of each model", "study-snapshots"),
            "unit": controls.text(
                "Unit", f"{form.key}-unit", help="A column whose rows of one value are resampled together.", width=150
            ),
        }
        if "head" in name:
            design["match_heads"] = controls.select(
                "Match heads", "study-heads", list(_HEADS), show=_HEADS.__getitem__, width=200
            )
    is_ready = options is not None and all(models.values()) and (not is_typed or fixed[main])
    work = Call("compare", (name,), (options or {}) | {option: value for option, value in design.items() if value})
    run_button(f"study of {name.replace('_', ' ')}", "study", work if is_ready else None, "study-result")


def _is_comparable(declared: Declaration) -> bool:
    """It takes data, and its result has a number that means the same in every model."""
    gives = declared.signature.return_annotation
    kinds = get_args(gives) or [gives]
    has_measure = any(kind._measures or kind._measurement is not Result._measurement for kind in kinds)
    return has_measure and any(parameter.control == "data" for parameter in declared.parameters.values())


def _groups(subject: Subject) -> dict[str, list[Stored]]:
    known, groups = {subject.name: subject.run} | available_models(), dict[str, list[Stored]]()
    known |= {f"{subject.name} at step {step}": short_path(folder) for step, folder in subject.snapshots.items()}
    chosen = next(name for name, source in known.items() if source == subject.source)
    hint = "The models of one group count as its seeds."
    for number in range(1, controls.number("Groups of models", "study-groups", 1, 1, 12, help=hint, width=170) + 1):
        with st.container(horizontal=True, wrap=False):
            default = [chosen] * (number == 1)
            members = controls.several(f"Seeds of group {number}", f"study-group{number}", list(known), default)
            usual = members[0].rpartition("/")[2] if len(members) == 1 else f"group {number}"
            name = controls.text("Its name", f"study-group{number}name", placeholder=usual, width=150).strip() or usual
        groups[_new(name, groups, "groups")] = [Stored(known[member]) for member in members]
    return groups


def _conditions(subject: Subject, is_studied: bool) -> dict[str, Call | None] | None:
    conditions: dict[str, Call | None] = {INTACT: None}
    hint = "Each is a set of heads that are switched off, beside the intact model."
    count = controls.number("Conditions", "study-conditions", len(subject.off[:1]), 0, 12, help=hint, width=170)
    for number in range(1, count + 1):
        default = ",".join(subject.off) * (number == 1)
        heads = controls.text(
            f"Heads off in condition {number}", f"study-off{number}", default, placeholder="Such as 2-1,3-4"
        ).strip()
        if heads:
            conditions[_new(f"no {heads}", conditions, "conditions")] = hooks = call("ablate", heads)
            hooks.value()  # so that a misspelt head is refused here, and not in the job
            if is_studied:
                subject.wb.parse_heads(heads)
    if subject.off:
        st.caption("In a study, heads are off only in its conditions.")
    return conditions if len(conditions) > 1 else None


def _new(name: str, taken: dict[str, Any], noun: str) -> str:
    if name in taken:
        raise BertologyError(f"Two {noun} are called {name!r}.")
    return name
