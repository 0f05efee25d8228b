"""How the product is looked at. Recording and testing share it, so that they cannot look in different ways."""

import dataclasses
import importlib
import importlib.metadata
import inspect
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

import typer

from bertology.workbench import Result, Workbench
from bertology.workbench.cli.main import build

MODULES = ("bertology.workbench", "bertology.workbench.figures", "bertology.model", "bertology.probes")
_PROTOCOLS = ("__call__", "__contains__", "__getitem__", "__iter__", "__len__")


def copy_inputs(release, folder):
    """Commands run inside the copy, on relative paths, so that no result holds a path of this checkout."""
    shutil.copytree(release / "inputs", folder, dirs_exist_ok=True)
    shutil.copytree(Path(__file__).parents[1] / "stored/v1/tuned", folder / "tuned")
    return folder


def parameters(function, *, skip=0):
    """As `name`, `name=default`, `*` and `**` (for any name), by kind."""
    kinds = {"POSITIONAL_ONLY": "positional", "POSITIONAL_OR_KEYWORD": "either", "KEYWORD_ONLY": "keyword"}
    found = {}
    for each in list(inspect.signature(function).parameters.values())[skip:]:
        if each.kind.name in kinds:
            default = "" if each.default is each.empty else f"={each.default!r}"
            found.setdefault(kinds[each.kind.name], []).append(each.name + default)
        else:
            found.setdefault("rest", []).append("*" if each.kind is each.VAR_POSITIONAL else "**")
    return found


def samples(inputs):
    """Objects whose classes do not show all their attributes."""
    wb = Workbench.load(inputs / "masked", device="cpu")
    return {type(each): each for each in (wb, wb.run("The cat sleeps."), wb.tokenizer, wb.model)}


def public(name):
    module, _, last = name.rpartition(".")
    return getattr(importlib.import_module(module), last)


def field_names(cls):
    return [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []


def method_parameters(cls, name, sample=None):
    """Without self, whatever it is called."""
    if sample is not None:
        return parameters(getattr(sample, name))
    unbound = not isinstance(inspect.getattr_static(cls, name), staticmethod | classmethod)
    return parameters(getattr(cls, name), skip=int(unbound))


def describe_name(value, samples):
    if inspect.isfunction(value):
        return {"call": parameters(value)}
    if isinstance(value, dict | tuple):
        return {"holds": list(value)}
    if not inspect.isclass(value):
        return {}
    exported = {id(public(name)): name for name in public_names()}
    bases = {
        base: exported.get(id(base), f"{base.__module__}.{base.__name__}")
        for base in value.__mro__[1:-1]
        if id(base) in exported or base.__module__ in ("builtins", "torch.nn.modules.module", "sklearn.base")
    }
    # What a public base brings is recorded with that base.
    own = [cls for cls in value.__mro__ if cls.__module__.startswith("bertology") and cls not in bases]
    sample = samples.get(value)
    names = {*field_names(value), *(name for cls in own for name in vars(cls)), *getattr(sample, "__dict__", ())}
    names = sorted(name for name in names if not name.startswith("_") or name in _PROTOCOLS)
    methods = [
        name for name in names if inspect.isfunction(found := getattr(value, name, 0)) or inspect.ismethod(found)
    ]
    methods = [name for name in methods if not name.startswith("set_") or not name.endswith("_request")]  # sklearn's
    entry = {
        "bases": list(bases.values()),
        "attributes": [name for name in names if name not in methods and not name.endswith("_request")],
        "methods": {name: method_parameters(value, name, sample) for name in methods},
    }
    # A class whose constructor takes private values is not for users to make.
    if not issubclass(value, BaseException) and not any(name[0] == "_" for name in inspect.signature(value).parameters):
        entry["call"] = parameters(value)
    if issubclass(value, Result):
        entry["kinds"] = list(value.kinds)
    return entry


def public_names():
    return [f"{module}.{name}" for module in MODULES for name in importlib.import_module(module).__all__]


def command_line():
    """By command, such as `bertology geometry cka`: its flags by spelling, and its positional arguments in order."""
    found, waiting = {}, [("bertology", typer.main.get_command(build()))]
    for name, command in waiting:
        waiting += [(f"{name} {word}", child) for word, child in getattr(command, "commands", {}).items()]
        flags, arguments = {}, []
        for each in command.params:
            traits = {"required": each.required, "repeats": each.multiple or each.nargs == -1}
            if each.param_type_name == "argument":
                arguments.append([trait for trait, has in traits.items() if has])
            else:
                traits["value"] = not (each.is_flag or each.count)
                for spelling in (*each.opts, *each.secondary_opts):
                    flags[spelling] = [trait for trait, has in traits.items() if has]
        found[name] = {"arguments": arguments, "flags": flags}
    return found


def visit(address):
    """The page that an address opens, its controls' values by their names in the address, and its numbers."""
    import streamlit as st
    from streamlit.testing.v1 import AppTest

    import bertology.app

    opened, navigation = [], st.navigation

    def noting(*pages, **options):
        opened.append(navigation(*pages, **options))
        return opened[-1]

    parts = urlsplit(address)
    app = AppTest.from_file(Path(bertology.app.__file__).with_name("main.py"), default_timeout=120)
    app.query_params.update(parse_qsl(parts.query))
    if parts.path != "/":  # AppTest knows pages by their files only, so the page is asked for its address below
        app.switch_page(f"views{parts.path}.py")
    host = st.config.get_option("server.address")
    st.config.set_option("server.address", "127.0.0.1")
    try:
        # AppTest leaves the app as __main__, which processes that later tests spawn would then run.
        main = sys.modules["__main__"]
        with patch.object(st, "navigation", noting):
            app.run()
    finally:
        sys.modules["__main__"] = main
        st.config.set_option("server.address", host)
    kinds = ("selectbox", "multiselect", "select_slider", "button_group", "text_input", "number_input", "toggle")
    controls = [each.key for kind in kinds for each in getattr(app, kind) if each.key]
    return {
        "path": f"/{opened[-1].url_path}",
        "errors": [element.value for element in (*app.exception, *app.error)],
        "controls": {name: app.session_state[name] for name in controls},
        "numbers": [float(metric.value) for metric in app.metric],
    }


def fingerprints(release):
    """By name, a function that gives a fingerprint. Each needs the inputs as the working folder, and an empty cache."""
    from bertology import model, probes, workbench

    def load(name="masked"):
        return Workbench.load(name, device="cpu")

    def made(result, *keys):
        found = result.provenance
        for key in keys:
            found = found[key]
        return found

    def cached(_):
        return sorted(path.name for path in Path(os.environ["BERTOLOGY_CACHE"]).glob("*.vectors"))

    def activations(**options):
        wb = load()
        texts = [wb.encode("Anna lives in Milton."), wb.encode("The cat sleeps.", "It's wild.")]
        return cached(probes.Activations(wb.checkpoint, list(map(probes.Passage.of_words, texts)), sites, **options))

    def probed(**options):
        return load().probe("upos", train="train.conllu", test="test.conllu", layers=[1], controls="none", **options)

    def cells():
        # A cell's name holds the release's number on purpose. Nothing else in it may change.
        real, then = importlib.metadata.distribution, SimpleNamespace(version=release.name.removeprefix("v"))
        with patch("importlib.metadata.distribution", lambda name: then if name == "bertology" else real(name)):
            workbench.run_experiment("grid.toml", out=(out := Path(os.environ["BERTOLOGY_WORKSPACE"], "grid")))
        return sorted(path.name for path in out.glob("cells/*.json"))

    def evaluated(name, data):
        return made(load(name).evaluate(data), "data")

    sites, texts = (
        ["layer.1.out", "layer.2.head.1.z"],
        ["The cat sleeps.", 'Anna\'s café is "here".', "The cats sleep."],
    )
    examples = [model.Example(texts[0], label="home"), model.Example(texts[1], "A pair.", "town", "7", "a.tsv:2")]
    tagged = [
        model.Sentence(("Anna", "sleeps"), {"bio": ("B-PER", "O")}, (2, 0), "d1", "a.conllu:1"),
        model.Sentence(("Anna", "swims"), {"bio": ("B-PER", "O"), "upos": ("PROPN", "VERB")}),
    ]
    questions = [
        model.Question("Who sleeps?", "Anna sleeps.", (model.Answer("Anna", 0),), "a", "q1", "a.json:1"),
        model.Question("Who swims?", "Anna sleeps.", ()),
    ]
    choices = [model.MultipleChoice("The cat", ("sleeps.", "sleep."), 0, "c1", "a.csv:2")]
    off = workbench.ablate("1-2")
    return {
        **{
            f"model {name}": lambda name=name: load(name).checkpoint.fingerprint()
            for name in ("masked", "tuned", "number", "tagger", "reader", "chooser")
        },
        "tokenizer": lambda: load().tokenizer.fingerprint,
        "model and tokenizer in a result": lambda: [
            made(load().fill_mask("The [MASK] sleeps."), key) for key in ("weights", "tokenizer")
        ],
        "file to evaluate": lambda: evaluated("tuned", "classes.tsv"),
        "files to evaluate": lambda: evaluated("tuned", ["classes.tsv", "classes-train.tsv"]),
        "files of a probe": lambda: [made(probed(C=1), key) for key in ("train_hash", "test_hash")],
        "file of head_statistics": lambda: made(load().head_statistics("sentences.txt"), "data", "hash"),
        "file of head_relations": lambda: made(load().head_relations("test.conllu"), "data", "hash"),
        "file of head_coreference": lambda: made(load().head_coreference("coreference.tsv"), "data", "hash"),
        "file of anisotropy": lambda: made(load().anisotropy("test.conllu", min_contexts=2), "data_hash"),
        "Example records": lambda: evaluated("tuned", examples),
        "Sentence records": lambda: evaluated("tagger", tagged),
        "Question records": lambda: evaluated("reader", questions),
        "MultipleChoice records": lambda: evaluated("chooser", choices),
        "records that a reader made": lambda: evaluated("tuned", workbench.read_examples("classes.tsv")),
        "texts of score": lambda: made(load().score(texts), "data"),
        "texts of anisotropy": lambda: made(load().anisotropy(texts, min_contexts=2), "data_hash"),
        "Sentence records of anisotropy": lambda: made(load().anisotropy(tagged, min_contexts=2), "data_hash"),
        "texts of head_statistics": lambda: made(load().head_statistics(texts), "data", "hash"),
        "cache": activations,
        "cache with other pooling": lambda: activations(pooling="first"),
        "cache with an ablation": lambda: activations(hooks=off),
        "cache with a cut": lambda: activations(hooks=workbench.cut(context="right")),
        "cache with a described hook": lambda: activations(
            hooks={"embed.out": model.DescribedHook(lambda value, _: 2 * value, "twice")}
        ),
        "cache of a probe": lambda: cached(probed(C=1)),
        "cache of a probe with an ablation": lambda: cached(probed(C=1, hooks=off)),
        "cells of an experiment": cells,
    }
