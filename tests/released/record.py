"""Record a release. Run only at a release, into a new folder: what is recorded is never recorded again.

    cd tests && python -m released.record

The folder is named for the installed version. Before committing it, run these tests also with
`ATEN_CPU_CAPABILITY=default OPENBLAS_CORETYPE=Nehalem` and with each `BERTOLOGY_KERNEL`: a case
that a near tie decides would fail on another processor, and has to be changed.
"""

import contextlib
import csv
import io
import json
import os
import shlex
import shutil
import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import torch
from threadpoolctl import threadpool_limits

from bertology.model import Bert, Checkpoint, load_checkpoint, save_checkpoint, show_notices
from bertology.workbench import Workbench, load_result, write_demo_data
from bertology.workbench.cli import main

from . import cases, observing

_GRID = """models = ["masked"]
train = "train.conllu"
test = "test.conllu"
layers = [0, 2]
controls = "none"

[[tasks]]
task = "Number"
C = 1.0
ablate = "1-1"

[[tasks]]
task = "depth"
probes = ["ridge"]
"""
_PATCHING = """clean\tcorrupted\ttarget\tfoil
The keys [MASK] here.\tA duck [MASK] today.\tare\tis
The dog [MASK] wild.\tSome frogs [MASK] wet.\tis\tare
The cats [MASK] today.\tThis girl [MASK] again.\tsleep\tsleeps
"""


def write_models(folder):
    """Random weights, large enough that every head matters and that few predictions are near a tie."""
    tuned = load_checkpoint(Path(__file__).parents[1] / "stored/v1/tuned", device="cpu")
    small = replace(tuned.model.config, outputs=(), labels=(), max_length=48)
    masked = replace(small, hidden=16, outputs=("masked_word", "next_sentence"))
    models = {
        "masked": (masked, 10),
        "masked/snapshots/step-0000000": (masked, 0),
        "number": (replace(small, outputs=("sequence",), labels=("score",)), None),
        "tagger": (replace(small, outputs=("token",), labels=("O", "B-PER", "I-PER", "B-LOC"), pooler=False), None),
        "reader": (replace(small, outputs=("span",), pooler=False), None),
        "chooser": (replace(small, outputs=("choice",)), None),
    }
    generator = torch.Generator().manual_seed(0)
    for name, (config, step) in models.items():
        model = Bert(config).requires_grad_(False)
        for part, weight in model.named_parameters():
            is_gain = weight.dim() == 1 and part.endswith("weight")
            weight.copy_(is_gain + (0.1 if weight.dim() == 1 else 0.3) * torch.randn(weight.shape, generator=generator))
        save_checkpoint(Checkpoint(model, tuned.tokenizer, step=step), folder / name)


def write_data(folder, demo):
    def first(source, count, target=None, separator="\n", keep=lambda _: True):
        parts = [part for part in (demo / source).read_text(encoding="utf-8").split(separator) if keep(part)]
        (folder / (target or source)).write_text(separator.join(parts[:count]) + separator, encoding="utf-8")

    first("corpus.txt", 12, separator="\n\n")
    first("train.conllu", 40, separator="\n\n")
    first("test.conllu", 12, separator="\n\n")
    first("entities-test.bio", 5, "entities.bio", "\n\n", lambda sentence: "B-PER" in sentence)
    first("sentences.txt", 10)
    first("agreement.tsv", 9)
    first("classes-train.tsv", 21)
    for name in ("classes", "numbers", "coreference"):
        first(f"{name}-test.tsv", 7, f"{name}.tsv")
    first("choices-test.csv", 5, "choices.csv")
    questions = json.loads((demo / "questions-test.json").read_text(encoding="utf-8"))
    (folder / "questions.json").write_text(json.dumps(questions | {"data": questions["data"][:1]}), encoding="utf-8")
    (folder / "patching.tsv").write_text(_PATCHING, encoding="utf-8")
    (folder / "grid.toml").write_text(_GRID, encoding="utf-8")


@contextlib.contextmanager
def afresh():
    """An empty workspace and cache, as each test has."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(BERTOLOGY_WORKSPACE=f"{folder}/runs", BERTOLOGY_CACHE=f"{folder}/cache")
        yield Path(folder)


def record_command(table, command, tolerance, *, saves=True):
    with afresh() as scratch, contextlib.redirect_stdout(io.StringIO()) as out:
        words = [word.replace("{out}", str(scratch / "out")) for word in shlex.split(command)]
        try:
            main([*words, "--format", "csv", *(["-o", str(scratch / "result.json")] if saves else [])])
        except SystemExit as stop:
            if stop.code:
                raise SystemExit(f"Failed: bertology {command}") from None
        entry = {"command": command, "tolerance": tolerance}
        if saves:
            entry["provenance"] = sorted(load_result(scratch / "result.json").provenance)
    table.write_text(out.getvalue(), encoding="utf-8")
    metrics = {row.get("metric") for row in csv.DictReader(io.StringIO(out.getvalue()))}
    return entry | ({"varying": varying} if (varying := sorted(metrics & set(cases.VARYING_METRICS))) else {})


def record_address(address):
    seen = observing.visit(address)
    if errors := seen.pop("errors"):
        raise SystemExit(f"Failed: {address}: {errors}")
    # Other controls may come and go, but not the one that picks the page's part.
    named = {*dict(parse_qsl(urlsplit(address).query)), seen["path"][1:] or "attention"}
    return {"address": address, **seen, "controls": {k: v for k, v in seen["controls"].items() if k in named}}


def write_entries(path, entries):
    """One entry a line, for searching."""
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
    path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def record(release, scratch):
    (tables := release / "tables").mkdir()
    write_models(inputs := release / "inputs")
    write_data(inputs, write_demo_data(scratch / "demo", scale=0.02))
    os.chdir(copy := observing.copy_inputs(release, scratch / "inputs"))
    with afresh():
        wb = Workbench.load("masked", device="cpu")
        report = wb.probe("upos", train="train.conllu", test="test.conllu", layers=[1], controls="none", C=1)
        report.save(inputs / "results/upos.json")
        shutil.copytree(inputs / "results", copy / "results")
        report.apply(wb, "The cats near Milton sleep .").save(tables / "stored-probe.csv")

    commands = {
        name: record_command(tables / f"{name}.csv", command, tolerance)
        for listed, tolerance in ((cases.COMMANDS, cases.TOLERANCE), (cases.FITTING_COMMANDS, cases.FITTED))
        for name, command in listed.items()
    }
    listing = record_command(tables / "data-list.csv", "data list", cases.TOLERANCE, saves=False)
    write_entries(release / "commands.json", commands | {"data-list": listing | {"grows_by": "name"}})
    write_entries(release / "flags.json", observing.command_line())

    fingerprints = {}
    for name, find in observing.fingerprints(release).items():
        with afresh():
            fingerprints[name] = find()
    write_entries(release / "fingerprints.json", fingerprints)

    with afresh():
        os.environ["BERTOLOGY_WORKSPACE"] = str(copy)
        write_entries(release / "addresses.json", {name: record_address(at) for name, at in cases.ADDRESSES.items()})

    # Last, since this file is what marks the folder as a release.
    samples = observing.samples(copy)
    names = {name: observing.describe_name(observing.public(name), samples) for name in observing.public_names()}
    write_entries(release / "names.json", names)


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(f"v{version('bertology')}")
    if target.exists():
        raise SystemExit(f"{target} is recorded already, and a release is recorded only once.")
    target.mkdir()
    torch.set_num_threads(1)
    os.environ.pop("BERTOLOGY_DATA", None)
    with tempfile.TemporaryDirectory() as temporary, show_notices(lambda _: None), threadpool_limits(1):
        record(target, Path(temporary))
