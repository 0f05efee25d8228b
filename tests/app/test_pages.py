import json
import re

import numpy as np
import pytest

from bertology.app import calls
from bertology.model import Bert, show_notices
from bertology.workbench import Workbench, ablate, finetune, load_result, pretrain

TEXT = "The keys to the cabinet [MASK] here."
PARTS = {
    "attention": ["heads", "terms", "corpus"],
    "predictions": ["words", "next", "pairs"],
    "attribution": ["words", "faithfulness", "conductance", "file"],
    "interventions": ["heads", "parts", "patching", "file"],
    "probes": ["results", "mistakes", "sentence", "new", "amnesic"],
    "representations": ["senses", "cka", "anisotropy", "outliers", "corpus"],
    "training": ["curves", "snapshots", "compare", "pretrain", "finetune"],
}


def plain(elements):
    return " ".join(re.sub(r"\\(.)", r"\1", element.value) for element in elements)


def address(app):
    return {name: value[0] if isinstance(value, list) else value for name, value in app.query_params.items()}


def run_the_export_lines(app, name):
    """Run the Python that a chart offers, and return its result."""
    app.button(key=f"export {name}").click().run()
    assert not app.exception and not app.error
    found = {}
    exec(app.code[-1].value, found)
    return found["result"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("page", "part"), [(page, part) for page, parts in PARTS.items() for part in parts])
def test_every_view_opens_on_an_example_and_says_what_it_does_not_prove(visit, page, part):
    app = visit(page, report="upos.json", **{page: part})
    assert not plain(app.error) and "Take care" in plain(app.main.caption)
    assert app.main.get("plotly_chart") or app.main.button


@pytest.mark.parametrize("head", ["sequence", "number", "token", "span", "choice"])
@pytest.mark.parametrize("page", ["predictions", "attribution", "interventions"])
@pytest.mark.slow
def test_every_kind_of_fine_tuned_model_opens_on_an_example(visit, tiny_folder, page, head):
    app = visit(page, model=tiny_folder("bert", head))
    assert not plain(app.error) and app.main.get("plotly_chart")


@pytest.mark.parametrize("family", ["modernbert", "albert", "mpnet", "gpt2", "discriminator"])
@pytest.mark.slow
def test_every_family_opens_in_the_views_of_one_text(visit, tiny_folder, family):
    folder = tiny_folder("electra", "replaced") if family == "discriminator" else tiny_folder(family)
    views = {page: PARTS[page][:-1] for page in ("attention", "attribution", "interventions", "representations")}
    shown = {}
    for page, parts in (
        views | {"predictions": ["replaced"] if family == "discriminator" else ["words", "pairs"]}
    ).items():
        for part in parts:
            app = visit(page, model=folder, **{page: part})
            shown[page, part] = plain(app.error) or bool(app.main.get("plotly_chart") or app.main.button)
    assert {view: found for view, found in shown.items() if found is not True} == {}


def test_a_fine_tuned_model_shows_its_classes(visit, workspace):
    app = visit("predictions", model="tuned", text="The cats sleep.")
    expected = Workbench.load(workspace / "tuned").run("The cats sleep.").logits.softmax(-1).sort(descending=True)
    np.testing.assert_allclose(app.dataframe[0].value["probability"], expected.values, atol=1e-5)


@pytest.mark.parametrize("page", ["predictions", "attribution", "interventions"])
def test_a_model_without_a_head_gets_an_explanation(visit, tiny_folder, page):
    app = visit(page, model=tiny_folder("bert", "encoder"))
    assert "no output head" in plain([*app.main.error, *app.main.info])


def test_an_empty_workspace_and_a_wrong_folder_get_messages(visit, tmp_path, monkeypatch):
    assert "no folder" in plain(visit(model=tmp_path / "absent").error)
    monkeypatch.setenv("BERTOLOGY_WORKSPACE", str(tmp_path / "empty"))
    app = visit(model="")
    assert "No model is open" in plain(app.error) and app.sidebar.button[0].label == "Build the demo"


def test_changing_head_or_view_runs_no_forward_pass(visit, monkeypatch):
    passes, forward = [], Bert.forward
    monkeypatch.setattr(Bert, "forward", lambda *given, **options: passes.append(1) or forward(*given, **options))
    app = visit(text="The cats sleep.")
    assert len(passes) == 1
    app.selectbox(key="head").select("2-2").run()
    for name, value in (
        ("view", "norm"),
        ("view", "rollout"),
        ("units", "words"),
        ("drawn", "arcs"),
        ("drawn", "lines"),
    ):
        app.button_group(key=name).set_value(value).run()
        assert not app.exception and not app.error
    assert len(passes) == 1


def test_the_view_carries_over_between_pages_and_into_a_pasted_link(visit):
    app = visit()
    app.text_input(key="text").set_value("The dogs [MASK] here.").run()
    app.selectbox(key="head").select("2-1").run()
    app.select_slider(key="snapshot").set_value("0").run()
    app.switch_page("views/predictions.py").run()
    assert app.text_input(key="text").value == "The dogs [MASK] here."
    again = visit(**address(app))
    assert (again.selectbox(key="head").value, again.select_slider(key="snapshot").value) == ("2-1", "0")
    assert run_the_export_lines(again, "head-2-1").provenance["step"] == 0


def test_nonsense_in_the_address_falls_back_to_the_defaults(visit):
    app = visit(head="99-1", view="?", snapshot="x", attention="none", off="7-7")
    assert not app.error and app.selectbox(key="head").value == "1-1"


def test_the_offered_lines_make_the_figure_again(visit, workspace, tmp_path):
    app = visit(text="the cats see the cats", head="2-1", units="words", off="1-1", everywhere=True)
    result = run_the_export_lines(app, "head-2-1")
    trace = Workbench.load(workspace / "small").run("the cats see the cats", hooks=ablate("1-1"))
    np.testing.assert_allclose(result.weights[0], trace.attention[1, 0], atol=1e-6)
    assert (tmp_path / "head-2-1.pdf").read_bytes().startswith(b"%PDF") and "switched off" in plain(app.warning)


def test_a_click_masks_a_word_and_another_brings_it_back(visit):
    app = visit("predictions", text="The cats sleep.")
    app.button(key="word 2").click().run()
    assert app.text_input(key="text").value == "The [MASK] sleep." and app.get("plotly_chart")
    app.button(key="word 2").click().run()
    assert app.text_input(key="text").value == "The cats sleep."


def test_words_that_run_from_the_right_are_offered_as_they_are_read(visit):
    app = visit("predictions", text="the cats אב גד sleep")
    labels = [button.label for button in app.button if (button.key or "").startswith("word ")]
    assert labels == ["the", "cats", "\u2067גד\u2069", "\u2067אב\u2069", "sleep"]


def test_switching_heads_off_moves_the_prediction(visit, workspace):
    wb = Workbench.load(workspace / "small")
    are, is_ = (wb.tokenizer.encode(word).ids[1] for word in ("are", "is"))
    expected = [wb.run(TEXT, hooks=hooks).logits[6] for hooks in (None, ablate("1-1,2-2"))]
    shown = [float(metric.value) for metric in visit("interventions", off="1-1,2-2").metric]
    assert shown == pytest.approx([(logits[are] - logits[is_]).item() for logits in expected], abs=1e-3)


def test_heads_are_ranked_by_a_saved_relation(visit, workspace):
    app = visit(rank="det")
    best = load_result(workspace / "results/heads.json").rank("det", "dependent-to-head").name.iloc[0]
    app.button(key=f"rank {best}").click().run()
    assert app.selectbox(key="head").value == best
    assert visit(rank="det", snapshot=0).selectbox(key="rank").value == "previous"  # other weights


def test_saved_probes_are_compared_applied_and_exported_without_a_refit(visit, monkeypatch):
    monkeypatch.setattr("bertology.probes.LinearProbe._fit", lambda *_: pytest.fail("fitted again"))
    app = visit("probes", report="upos.json", compare="steps.json")
    assert len(set(run_the_export_lines(app, "probes").frame["report"])) == 2
    assert app.selectbox(key="report").value == "upos.json" and app.get("plotly_chart")
    assert list(
        visit("probes", probes="sentence", report="upos.json", probed="The cats sleep.").dataframe[0].value["item"]
    ) == ["The", "cats", "sleep", "."]
    assert not visit("probes", probes="sentence", report="trees.json", gold=True).error
    assert visit("probes", probes="sentence", report="upos.json", model="tuned").error


def test_a_text_is_never_taken_for_a_path(visit):
    assert not visit(text="~5 cats sleep.").error


def test_a_saved_result_of_another_kind_or_model_does_not_pass_for_this_one(visit):
    assert visit(attention="corpus", measure="relations").get("plotly_chart")
    assert not visit(attention="corpus", measure="coreference").get("plotly_chart")
    assert "not of the model" not in plain(visit("probes").main.caption)
    assert "not of the model" in plain(visit("probes", model="tuned").main.caption)


def test_only_a_training_files_sibling_is_suggested_to_score_on(visit, workspace):
    (workspace / "data/mine").mkdir()
    (workspace / "data/mine/train.conllu").touch()
    for train, test in (("data/train.conllu", "data/test.conllu"), ("data/mine/train.conllu", "(none)")):
        assert visit("probes", probes="new", **{"train-conllu": train}).selectbox(key="test-conllu").value == test


def test_an_edit_deep_in_a_data_folder_is_seen(tmp_path):
    (file := tmp_path / "texts/sub/a.txt").parent.mkdir(parents=True)
    for text in ("One.", "Another."):
        file.write_text(text)
        assert calls.call("read_texts", calls.Stored(tmp_path / "texts")).value() == [text]


def test_a_retrained_model_is_not_served_stale(visit, workspace):
    load = calls.call("Workbench.load", calls.Stored(workspace / "small"))
    before = load.value()
    assert load.value() is before
    (workspace / "small/snapshots/step-0000000/model.safetensors").replace(workspace / "small/model.safetensors")
    assert load.value().checkpoint.fingerprint() != before.checkpoint.fingerprint()


def test_the_cache_is_bounded_by_what_traces_hold(workspace, monkeypatch):
    monkeypatch.setattr(calls, "_cache", type(calls._cache)(5 * 2**20, getsizeof=calls._cache.getsizeof))
    traces = [
        calls.call("Workbench.load", calls.Stored(workspace / "small")).then("run", "cats " * n) for n in range(30, 40)
    ]
    sizes = [calls._size(trace.value()) for trace in traces]
    assert len(calls._cache) < 5 and sizes[0] > traces[0].value().attention.nbytes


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


def test_an_upload_is_stored_under_a_name_of_our_own(visit, workspace):
    app = visit("probes", probes="new")
    app.file_uploader[0].upload("../../escape.conllu", (workspace / "data/test.conllu").read_bytes()).run()
    (stored,) = (workspace / "uploads").iterdir()
    assert "escape" not in stored.name and app.selectbox(key="train-conllu").value == f"uploads/{stored.name}"


def test_a_runs_notices_on_its_data_stand_with_its_curves(visit, workspace):
    rows, texts = workspace / "data/classes-train.tsv", [f"The {n} cats sleep.\nThe cats sleep." for n in range(4)]
    with show_notices(lambda _: None):
        finetune(workspace / "small", task="classes", train=rows, dev=rows, out=workspace / "leaky", epochs=1)
        pretrain(texts, out=workspace / "few", size="1L/32H/2A", steps=1, batch_tokens=256, evaluation_tokens=256)
    assert "This is leakage" in plain(visit("training", run="leaky").warning)
    assert "50% of the text is held out" in plain(visit("training", run="few").warning)
