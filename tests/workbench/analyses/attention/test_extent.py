"""A map of a part of a text says so, and shows only what the head does in the whole."""

from dataclasses import replace

import pytest

from bertology.model.errors import BertologyWarning
from bertology.workbench import load_result

TEXT = "the cat saw the zebra on the old mat and we sat in the hall"  # "zebra" is several pieces


def arcs_of(found, **options):
    """By the positions of their ends in the whole text."""
    units = sorted({unit.position for unit in found.query_units + found.key_units if not unit.special})
    return {(units[arc.start], units[arc.end]) for arc in found.describe("arcs", **options).above}


def test_every_kind_says_which_tokens_it_shows(tiny):
    trace = tiny().run(TEXT)
    for make in (lambda **options: trace.attention_map("1-1,2-2", **options), trace.contributions):
        part = make(tokens=range(2, 8))
        assert all(f"Tokens 2 to 7 of {len(trace.tokens)}." in part.describe(kind).note for kind in part.kinds)
        assert "Token" not in make().describe().note + make(tokens=range(len(trace.tokens))).describe().note
    start, end = trace.alignment.word_spans[5]
    assert f"Tokens 3 to {end - 1} of" in trace.attention_map(tokens=range(3, start + 1), words=True).describe().note
    assert "with gaps" in trace.attention_map(tokens=range(0, 8, 2)).describe().note


@pytest.mark.filterwarnings("ignore:.*in one map only")
def test_a_difference_says_the_window_of_either_map(tiny):
    trace = tiny().run(TEXT)
    whole, part = trace.attention_map("1-1"), trace.attention_map("1-2", tokens=range(2, 5))
    for difference in (whole - part, part - whole, part - part):
        assert difference.describe().note.count("Tokens 2 to 4 of") == 1


@pytest.mark.parametrize("form", [" ".join, list])
def test_a_text_that_was_cut_says_so(tiny, form):
    most = tiny().config.max_length
    with pytest.warns(BertologyWarning, match="cut") as said:
        trace = tiny().run(form(["cat"] * (most + 5)))
    assert len(said) == 1
    found = trace.attention_map("1-1")
    assert all(f"cut from {most + 7} tokens to {most}" in found.describe(kind).note for kind in found.kinds)
    assert "cut" not in tiny().run(form(["cat"] * (most - 2))).attention_map("1-1").describe().note


@pytest.mark.parametrize("top", [1, 3])
@pytest.mark.parametrize("options", [{}, {"words": True}, {"renormalise": True, "hide_special": True}, {"block": "AB"}])
def test_the_arcs_of_a_window_are_those_of_the_whole_text(tiny, tmp_path, top, options):
    trace = tiny().run("the cat saw the zebra", "we sat on the old mat in the hall")
    window = range(2, len(trace.tokens) - 6)
    part = load_result(trace.attention_map("2-1", tokens=window, **options).save(tmp_path / "part.json"))
    queries, keys = ({unit.position for unit in axis} for axis in (part.query_units, part.key_units))
    real = {arc for arc in arcs_of(trace.attention_map("2-1", **options), top=top) if arc[0] in queries}
    inside = {arc for arc in real if arc[1] in keys}
    assert arcs_of(part, top=top) == inside != real
    assert f" {len(real - inside)} arc" in part.describe("arcs", top=top).note


def test_ties_fall_as_in_the_whole_text(tiny):
    trace = tiny().run(TEXT, hooks={"layer.1.scores": lambda scores, _: 0 * scores})
    assert {key for _, key in arcs_of(trace.attention_map("1-1"))} == {1, 2}
    assert not arcs_of(trace.attention_map("1-1", tokens=range(4, 9)))


def test_each_head_counts_its_own_lost_arcs(tiny):
    found = tiny().run(TEXT).attention_map("all", tokens=range(6))
    for head, panel in zip(found.heads, found.describe("arcs").panels, strict=True):
        assert panel.note and found.describe("arcs", head=head).note.startswith(panel.note)


def test_more_arcs_than_a_window_knows_are_not_guessed(tiny):
    trace = tiny().run(f"{TEXT} {TEXT}")
    with pytest.warns(BertologyWarning, match="top is 16"):
        drawn = arcs_of(trace.attention_map("1-1", tokens=range(6)), top=20)
    assert drawn <= arcs_of(trace.attention_map("1-1"), top=16)


def test_a_block_says_among_which_keys_its_arcs_were_chosen(tiny):
    found = tiny().run("the cat sat", "a dog").attention_map("1-1", block="AB")
    assert all("Queries of text A, keys of text B." in found.describe(kind).note for kind in found.kinds)
    assert "Strongest keys in text B," in found.describe("arcs").note


def test_a_window_stored_without_its_surroundings_claims_no_more(tiny):
    found = tiny().run(TEXT).attention_map("1-1", tokens=range(2, 8))
    stored = replace(found, outside_weights=None, outside_positions=None, provenance={"tokens": (2, 8, 1)})
    assert "among those shown" in (note := stored.describe("arcs").note) and "Tokens 2 to 7." in note
