"""Saved results: their names, their owners, and the pages that are built on them."""

import json
import shutil

import pandas as pd
import pytest

from bertology.app.stimuli import rows_of
from bertology.workbench import Workbench, ablate, compare, load_result
from support.pages import address, chart_text, figure_count, plain, run_the_export_lines

ANN, BOB = ({"host": "0.0.0.0", "cookie": letter * 32} for letter in "ab")


def test_a_saved_result_of_another_kind_or_model_does_not_pass_for_this_one(visit):
    assert "nsubj" in chart_text(visit(attention="corpus", measure="relations"), 0)
    other = visit(attention="corpus", measure="coreference")
    assert not figure_count(other) and "No such result is saved yet." in plain(other.caption)
    assert "not of the model" not in plain(visit("probes").main.caption)
    assert "not of the model" in plain(visit("probes", model="tuned").main.caption)


def test_a_visitor_gets_only_the_workspace(visit, tiny_folder, workspace, tmp_path):
    (secret := tmp_path / "private.txt").write_text("The private bank is here.\n" * 5)
    app = visit("representations", host="0.0.0.0", model=tiny_folder(), sentences=secret)
    picker = app.selectbox(key="model")
    assert sorted(picker.options) == ["small", "tuned"] and picker.value in picker.options
    assert not picker.proto.accept_new_options and not app.get("file_uploader")
    assert not any("private" in json.dumps(chart.proto.spec) for chart in app.get("plotly_chart"))
    assert any(
        "private" in chart.proto.spec for chart in visit("representations", sentences=secret).get("plotly_chart")
    )
    training = visit("training", host="0.0.0.0", training="pretrain")
    assert training.button_group(key="training").options == ["Curves", "Snapshots", "Side by side"]
    compared = visit("training", host="0.0.0.0", training="compare", beside=tiny_folder()).selectbox(key="beside")
    assert compared.value == "step 0" and not any("bert-base" in option for option in compared.options)


def test_a_result_has_a_name_a_date_and_its_settings_and_can_be_renamed_and_deleted(visit, workspace):
    app = visit("probes", report="steps.json")
    listed = visit("results").dataframe[0].value.set_index("file").loc["steps.json"]
    assert listed["name"].startswith("probe upos · small") and "train.conllu" in listed["name"]
    assert abs(pd.Timestamp(listed["date"]) - pd.Timestamp.now()) < pd.Timedelta(hours=2)
    assert "layers: 1" in listed["settings"] and "layers: 1" in plain(app.caption)

    app.text_input(key="name report steps.json").set_value("**Table 2**").run()
    assert visit("results").dataframe[0].value.set_index("file").loc["steps.json", "name"] == "**Table 2**"
    app.button(key="delete report steps.json").click().run()
    assert not list(workspace.glob("results/*steps*")) and "report" not in address(app) and figure_count(app)
    old_link = visit("probes", report="steps.json")
    assert "has been deleted" in plain(old_link.info) and not figure_count(old_link)


def test_two_results_of_one_name_and_date_can_each_be_chosen(visit, workspace):
    shutil.copy2(workspace / "results/upos.json", workspace / "results/twin.json")
    for file in ("upos.json", "twin.json"):
        app = visit("probes", report="trees.json")
        assert address(app.selectbox(key="report").select(file).run())["report"] == file


def test_a_visitors_results_are_their_own(visit, run_at_once):
    ann = visit("predictions", predictions="pairs", **ANN)
    run_at_once(ann)
    link = address(ann)
    assert "a" * 32 not in json.dumps(link) and link["score-result"] in [
        *visit("results", **ANN).dataframe[0].value.file
    ]
    for who in (BOB, {}):
        assert link["score-result"] not in [*visit("results", **who).dataframe[0].value.file]
        assert "someone else's" in plain(visit("predictions", **link, **who).info)

    def can_delete(app):
        return any((button.key or "").startswith("delete") for button in app.button)

    assert can_delete(ann) and not can_delete(visit("probes", **ANN)) and figure_count(visit("probes", **ANN))


def test_a_typed_study_gives_the_table_the_test_and_the_figure_of_compare(visit, workspace, run_at_once, tmp_path):
    Workbench.load(workspace / "small/snapshots/step-0000000").save(workspace / "young")
    rows = [
        {"text": f"The {noun}{'s' * many} [MASK] here.", "target": verbs[many], "foil": verbs[1 - many], "noun": noun}
        for noun in ("cat", "dog", "key")
        for many, verbs in enumerate([("is", "are")] * 2)
    ]
    typed = "\n".join(" | ".join(cells) for cells in (rows[0], *(row.values() for row in rows)))
    design = {"study-groups": 2, "study-group2": "young", "study-conditions": 1, "study-off1": "1-1"}
    app = visit("studies", studies="new", stimuli="typed", **design, **{"study-cloze-typed": typed})
    assert "6 rows" in plain(app.caption)
    run_at_once(app.multiselect(key="study-cloze-typed-by").select("noun").run())
    app.selectbox(key="study-result-measure").select("difference").run()

    models, hooks = [workspace / "small", workspace / "young"], {"intact": None, "no 1-1": ablate("1-1")}
    expected = compare("cloze", rows, models=models, hooks=hooks, by="noun", measure="difference", cache=False)
    pd.testing.assert_frame_equal(run_the_export_lines(app, "study-test"), expected.test("young", "small"))
    run_the_export_lines(app, "study-table")
    assert (tmp_path / "study-table.tex").read_text() == expected.table("noun", ["group", "condition"]).to_latex()
    run_the_export_lines(app, "study")
    assert (tmp_path / "study.pdf").is_file() and "young" in chart_text(app, 0)


def test_a_condition_with_a_head_that_the_model_lacks_is_refused_in_the_form(visit):
    app = visit("studies", studies="new", **{"study-conditions": 1, "study-off1": "9-9"})
    assert "No head 9-9" in plain(app.error).replace("\u2060", "")


def test_a_study_is_of_the_snapshot_and_the_split_that_its_form_shows_and_says_its_design(visit, run_at_once):
    asked = {"study-analysis": "score_pairs", "study-score_pairs-limit": 2, "study-conditions": 1, "study-off1": "2-1"}
    app = visit("studies", studies="new", snapshot=0, **asked)
    assert app.text_area(key="study-score_pairs-by").value == "phenomenon"
    study = run_at_once(app)
    assert study.by == ("phenomenon",) and {*study.places["step"]} == {0}
    assert "step-0000000; conditions: intact, no 2-1" in plain(app.caption).replace("\u2060", "")
    assert "top contexts" not in app.selectbox(key="study-analysis").options


def test_the_table_and_the_test_of_a_study_over_snapshots_are_of_one_step(visit, workspace):
    hooks, data = {"intact": None, "off": ablate("1-1")}, workspace / "data/cloze.tsv"
    study = compare(
        "cloze", data, models=[workspace / "small"], hooks=hooks, snapshots=True, measure="difference", limit=9
    )
    study.save(workspace / "results/over-steps.json")
    for asked, step in (({}, 20), ({"study-result-step": 0}, 0)):
        app = visit("studies", **asked)
        (row,) = app.dataframe[0].value.itertuples()
        assert f"off less intact at step {step}," in plain(app.caption)
        assert run_the_export_lines(app, "study-table").rows == ((str(step),),)
        assert row.difference == pytest.approx(study.test("off", "intact").set_index("step").difference[step])


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("text | target\nA [MASK].", "2: the row has 1 cell, and line 1 has 2"),
        ("text | text\na | b", "a name of its own"),
    ],
)
def test_a_typed_table_that_is_not_one_is_refused(visit, typed, said):
    assert said in plain(visit("studies", studies="new", stimuli="typed", **{"study-cloze-typed": typed}).error)


@pytest.mark.parametrize(
    "typed",
    [
        'text | target\nNo, "she" [MASK]. | said\n\n',
        'text\ttarget\t\nNo, "she" [MASK].\tsaid\t',
        'text;target\n"No, ""she"" [MASK].";said',
        '| text | target |\n|---|:-:|\n| No, "she" [MASK]. | said |',
    ],
)
def test_a_table_may_be_typed_or_pasted_in_any_usual_form(typed):
    assert rows_of(typed) == [{"text": 'No, "she" [MASK].', "target": "said"}]


def test_a_ranked_neuron_leads_to_its_top_contexts(visit, workspace):
    app = visit("inside")
    second = load_result(workspace / "results/neurons.json").top(2, layer=2, label="Plur")[1]
    app.button(key=f"neuron {second}").click().run()
    expected = Workbench.load(workspace / "small").top_contexts(workspace / "data/test.conllu", neuron=second)
    assert list(app.dataframe[-1].value["context"]) == list(expected.frame["context"])
    assert not any((one.key or "").startswith("neuron ") for one in visit("inside", snapshot=0).button)


def test_a_click_on_a_word_finds_the_neighbours_of_that_very_occurrence(visit, workspace):
    text = "the cats see the dogs ."
    app = visit("inside", inside="neighbours", text=text, layer=1).button(key="word 4").click().run()
    expected = Workbench.load(workspace / "small").neighbours(
        text, word="the", occurrence=2, layer=1, data=workspace / "data/test.conllu"
    )
    assert list(app.dataframe[-1].value["similarity"]) == pytest.approx(list(expected.frame["similarity"]), abs=1e-5)


def test_the_slider_sets_the_size_of_the_circuit_and_only_its_own_tests_are_shown(visit, workspace, run_at_once):
    app = visit("inside", inside="circuit", **{"circuit-result-test-edges": "0,5"})
    app.select_slider(key="circuit-result-edges").set_value(5).run()
    assert "All 5 edges" in chart_text(app, 0) and run_the_export_lines(app, "circuit").size == 5
    run_at_once(app, "test_circuit")
    assert "Share recovered" in chart_text(app, 2)
    other = Workbench.load(workspace / "small").find_circuit(workspace / "data/contrasts-test.tsv", method="eap")
    other.save(workspace / "results/other.json")
    assert figure_count(visit("inside", inside="circuit", **{"circuit-result": "other.json"})) == 2
