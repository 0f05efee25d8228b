"""The results that the demo saves, an example for each page of the app."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bertology.model.circuits.wiring import Wiring
from bertology.model.errors import show_notices
from bertology.model.interventions.ablation import ablate
from bertology.workbench.analyses.behaviour import MinimalPairScores
from bertology.workbench.analyses.circuits import Circuit
from bertology.workbench.bench import Workbench, compare
from bertology.workbench.core.result import Result

_CIRCUIT_SHARE = 0.05  # of the edges. The usual 2% are ten here, which leave most paths broken.


def _probing(data: Path) -> dict[str, Any]:
    # Choosing C would more than double the time, and moves no accuracy here by half a point.
    return {"train": data / "train.conllu", "test": data / "test.conllu", "C": 1.0, "cache": False}


def _probe(task: str, wb: Workbench, data: Path) -> Result:
    return wb.probe(task, **_probing(data))


def _study(wb: Workbench, data: Path) -> Result:
    """Agreement over training, with and without the head that it rests on most."""
    head = wb.ablate_heads(data=data / "contrasts-train.tsv", columns={"text": "clean"}).ranking[0]
    conditions = {"intact": None, f"head {head} off": ablate(heads=head)}
    options: dict[str, Any] = {"snapshots": True, "hooks": conditions, "cache": False, "device": "cpu"}
    return compare("cloze", data / "cloze.tsv", by="distractor", models={"demo": wb.name}, **options)


def _neurons(wb: Workbench, data: Path) -> Result:
    return wb.rank_neurons("Number", labelled_only=True, draws=2, limit=100, **_probing(data))


def _circuit(wb: Workbench, data: Path) -> Circuit:
    edges = round(_CIRCUIT_SHARE * Wiring(wb.config.layers, wb.config.heads).edge_count)
    return wb.find_circuit(data / "contrasts-train.tsv", edges=max(edges, 1))


def _circuit_test(wb: Workbench, data: Path) -> Result:
    return wb.test_circuit(_circuit(wb, data), data / "contrasts-test.tsv", draws=2)


def _interchange(wb: Workbench, data: Path) -> Result:
    positions = (1, "changed", 3, 4, 5, "mask", 7)  # The keys near the bank [MASK] here
    return wb.interchange(data / "contrasts-train.tsv", test=data / "contrasts-test.tsv", position=positions)


# Each is given the model and the folder of its data.
_RESULTS: dict[str, Callable[[Workbench, Path], Result]] = {
    "agreement": lambda wb, data: wb.score_pairs(data / "agreement.tsv", by="paradigm"),
    "upos": partial(_probe, "upos"),
    "deprel": partial(_probe, "deprel"),
    "heads": lambda wb, data: wb.head_relations(data / "train.conllu"),
    "study": _study,
    "neurons": _neurons,
    "circuit": _circuit,
    "circuit-test": _circuit_test,
    "interchange": _interchange,
}


def save_result(folder: Path, name: str, path: Path) -> dict[str, float]:
    """Save one result of the model in `folder`, and give its headline figure if it has one."""
    wb = Workbench.load(folder, device="cpu")
    with show_notices(lambda notice: None):  # the result keeps them, and they ask nothing of whoever builds the demo
        result = _RESULTS[name](wb, folder / "data")
    result.save(path)
    if isinstance(result, MinimalPairScores):
        return {"agreement_accuracy": result.accuracy}
    if name not in ("upos", "deprel"):
        return {}
    rows = result.frame
    last_layer = rows[(rows["metric"] == "accuracy") & (rows["layer"] == wb.config.layers)]
    return {f"{name}_accuracy": float(last_layer["value"].mean())}
