"""A figure of a model under hooks says so."""

from dataclasses import fields, is_dataclass

import pytest

from bertology.model import DescribedHook
from bertology.model.hooks import describe_hooks
from bertology.workbench import BertologyError, ablate, compare, compare_probes, cut, load_result, patch, steer
from bertology.workbench.core.interventions import in_words
from support.contract import CALLS, TEXTS, TREES

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")

OFF = ablate("1-1,2-2")
BESIDE_THE_INTACT_MODEL = ("intervene", "side_effects")


def wording(value):
    """Every text of a description."""
    if is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in fields(value))
    return " ".join(map(wording, value)) if isinstance(value, tuple) else value if isinstance(value, str) else ""


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if call.model != "run"])
def test_every_figure_names_the_hooks_once_and_calls_nothing_intact(tiny, name):
    found = getattr(tiny(*CALLS[name].tiny), name)(**CALLS[name].options, hooks=OFF)
    result = found[0] if isinstance(found, list) else found
    figures = [result.describe()]
    for kind in result.kinds:
        try:
            figures.append(result.describe(kind))
        except BertologyError:  # this small call has nothing for that kind
            continue
    for figure in figures:
        assert "heads 1-1, 2-2 off." in figure.note.lower() and wording(figure).count("1-1, 2-2 off") == 1
        assert name in BESIDE_THE_INTACT_MODEL or "intact" not in wording(figure).lower()
    assert "intact" not in wording(getattr(result, "summary", "")).lower()


def test_an_intact_model_is_still_called_so(tiny):
    sweep = tiny().ablate_heads("the cat [MASK] here")
    assert sweep.describe().note.startswith("Intact: ") and sweep.describe().value_title == "Ablated − intact"


@pytest.mark.parametrize(
    ("hooks", "words"),
    [
        (ablate("2-1"), "head 2-1 off"),
        (ablate("10-1,9-*"), "heads 9-*, 10-1 off"),
        (ablate("all"), "all heads off"),
        (ablate([(1, head) for head in range(1, 13)]), "heads 1-1, 1-2, 1-3, 1-4 and 8 more off"),
        (ablate(neurons="2:5,3:7", scale=2), "neurons 2:5, 3:7 times 2"),
        (ablate(layers="1-2,3:mlp"), "feed-forward of layer 3 off; layers 1, 2 off"),
        (ablate(dimensions="3"), "dimension 3 off"),
        (cut(context="right"), "right context of every token cut in all heads"),
        (cut(context="left", of=3, heads="1-2"), "left context of token 3 cut in head 1-2"),
        (cut("1:2,*:3"), "edges *:3,1:2 cut in all heads"),
        ([ablate("1-1"), steer([1.0], layer=2)], "head 1-1 off; steered at layer 2"),
        ({"layer.1.mid": lambda value, _: value}, "a custom hook at layer.1.mid"),
        ({"embed.out": DescribedHook(lambda value, _: value, "twice")}, "a hook (twice) at layer 0"),
    ],
)
def test_the_words_for_hooks(hooks, words):
    assert in_words(describe_hooks(hooks)) == words


def test_the_words_for_hooks_that_come_from_a_model(tiny):
    wb = tiny()
    for hooks, words in [
        (wb.mean_ablate("1-1,1-2", reference=["the cat"]), "heads 1-1, 1-2 set to the mean"),
        (patch(wb.run("the cat"), "layer.2.out", positions=1), "layer 2 patched"),
        (wb.erase("upos", train=TREES, layer=2), "upos erased at layer 2"),
        (load_result(CALLS["test_circuit"].options["circuit"]).top(7), "only a circuit of 7 edges kept"),
    ]:
        assert in_words(describe_hooks(hooks)) == words


def test_a_figure_of_two_sides_says_which_had_what(tiny):
    wb = tiny()
    plain, off = (wb.run("the cat", hooks=hooks).attention_map("3-1") for hooks in (None, OFF))
    assert (off.describe().note, plain.describe().note) == ("Heads 1-1, 2-2 off.", "")
    assert (off - plain).describe().note == "First map: heads 1-1, 2-2 off."
    assert (plain - off).describe().note == "Subtracted map: heads 1-1, 2-2 off."
    assert (off - off).describe().note == "Heads 1-1, 2-2 off."
    assert wb.cka(TEXTS, wb, other_hooks=OFF).describe().note == "Columns: heads 1-1, 2-2 off."
    moved = wb.side_effects(TEXTS, hooks=OFF, control_hooks=ablate("3-1"))
    assert moved.describe().note.startswith("Given: heads 1-1, 2-2 off. Control: head 3-1 off.")


def test_probes_name_the_hooks_in_a_reading_and_in_a_comparison(tiny):
    plain, off = (tiny().probe("upos", train=TREES, controls="none", C=1.0, hooks=hooks) for hooks in (None, OFF))
    assert off.apply(tiny(), "the cat", hooks=OFF).describe().note == "Heads 1-1, 2-2 off."
    assert compare_probes({"A": plain, "B": off}).describe().note == "B: heads 1-1, 2-2 off."


def test_hooks_are_not_named_where_they_did_not_act_or_have_a_name(tiny):
    assert "off" not in tiny().run("the cat", hooks=OFF).contributions(control=True).describe().note
    study = compare("score", TEXTS, models={"it": tiny()}, hooks={"whole": None, "cut": OFF})
    assert "off" not in study.describe().note
