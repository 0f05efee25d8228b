"""Forms from declarations, uploads, and how their data is shown to be read."""

import io
from typing import Annotated, Literal

import pandas as pd
import pytest

from bertology.workbench import Workbench
from bertology.workbench.core import LoadedModel, Option
from bertology.workbench.core.declaration import ANALYSES, Declaration
from support.pages import address, figure_count, plain

TEXT = "The keys to the cabinet [MASK] here."
SENTENCES, TREES, PAIRS = "data/sentences.txt", "data/test.conllu", "data/contrasts-train.tsv"
# What is typed into each analysis' form, beyond a small limit. Those that are not here take sentences.
TYPED = {
    "head_relations snapshot_cka": {"data": TREES},
    "conductance fill_mask predict_by_layer": {"text": TEXT},
    "attribute faithfulness intervene ablate_heads": {"data": "data/cloze.tsv"},
    "attribute_neurons cloze": {"data": "data/cloze.tsv", "by": "distractor"},
    "patch_activations find_circuit interchange": {"data": PAIRS},
    "score_pairs head_importance prune_heads": {"data": "data/agreement.tsv"},
    "probe amnesic rank_neurons": {"data": TREES, "task": "Number", "layers": 1, "C": 1},
    "evaluate predict": {"data": "data/classes-test.tsv"},
    "ablate_neurons": {"data": "data/cloze.tsv", "neurons": "1:3,2:5"},
    "head_coreference": {"data": "data/coreference-test.tsv"},
    "next_sentence": {"text": "The cats sleep.", "pair": "They swim."},
    "predict_one replaced_tokens": {"text": "The cats sleep."},
    "score_regions": {"data": "regions.csv"},
    "test_circuit": {"data": "data/contrasts-test.tsv", "edges": "0, 5"},
    "project_word": {"data": SENTENCES, "word": "the"},
    "top_contexts": {"data": TREES, "neuron": "1:3"},
    "neighbours": {"data": TREES, "text": "The cats sleep.", "word": "cats"},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(ANALYSES.keys() - {"decode_trees"}))
def test_every_analysis_runs_from_its_form_and_is_shown(visit, run_at_once, name, tiny_folder, tmp_path):
    regions = "item,condition,region,content\n1,a,1,The cats\n1,a,2,sleep\n1,b,1,The cat\n1,b,2,sleep\n"
    (tmp_path / "regions.csv").write_text(regions)
    typed = {"limit": 6} | next((own for names, own in TYPED.items() if name in names.split()), {"data": SENTENCES})
    model = "tuned" if name in ("evaluate", "predict", "predict_one") else "small"
    model = tiny_folder("electra", "replaced") if name == "replaced_tokens" else model
    values = {f"any-{name}-{option}": value for option, value in typed.items()}
    app = visit("results", results="new", any=name, model=model, off="1-1", everywhere=True, **values)
    result = run_at_once(app)
    assert result.provenance["analysis"] == name and "head.1" in result.provenance["interventions"][0]
    assert figure_count(app) == 1 and address(app)["any-result"].startswith(name)


def test_a_new_option_gets_a_control_by_itself(visit, run_at_once, monkeypatch):
    def tally(
        wb: LoadedModel,
        *,
        shade: Annotated[Literal["pale", "deep"], Option("Goes with --loud.")] = "pale",
        loud: Annotated[bool, Option("Whether.")] = False,
        sizes: Annotated[list[int] | None, Option("Some.")] = None,
        share: Annotated[float | None, Option("How much.")] = None,
    ):
        given.update(shade=shade, loud=loud, sizes=sizes, share=share)
        return wb.fill_mask(TEXT)

    given = {}
    monkeypatch.setitem(ANALYSES, "tally", Declaration(tally))
    monkeypatch.setattr(Workbench, "tally", tally, raising=False)
    app = visit("results", results="new", any="tally")
    assert app.selectbox(key="any-tally-shade").help.replace("\\", "") == "Goes with “Loud”."
    app.selectbox(key="any-tally-shade").select("deep").run()
    app.toggle(key="any-tally-loud").set_value(True).run()
    app.number_input(key="any-tally-share").set_value(0.25).run()
    assert "takes whole numbers" in plain(app.text_input(key="any-tally-sizes").set_value("3, x").run().error)
    run_at_once(app.text_input(key="any-tally-sizes").set_value("3, 4").run())
    assert given == {"shade": "deep", "loud": True, "sizes": [3, 4], "share": 0.25}


def test_an_emptied_limit_and_all_words_are_not_taken_for_the_defaults(visit, run_at_once):
    app = visit("predictions", predictions="pairs")
    assert run_at_once(app.number_input(key="score-limit").set_value(None).run()).provenance["limit"] is None
    app = visit("representations", representations="corpus", geometry="anisotropy", **{"most-words": 0})
    assert run_at_once(app).provenance["max_words"] is None


def test_only_a_training_files_sibling_is_suggested_to_score_on(visit, workspace):
    (workspace / "data/mine").mkdir()
    (workspace / "data/mine/train.conllu").touch()
    for train, test in (("data/train.conllu", "data/test.conllu"), ("data/mine/train.conllu", "(none)")):
        assert visit("probes", probes="new", **{"train-conllu": train}).selectbox(key="test-conllu").value == test


def test_score_on_goes_when_another_task_suggests_another_file(visit):
    app = visit("inside", **{"neurons-test": "data/train.conllu"})
    assert app.selectbox(key="neurons-test").value == "data/train.conllu"
    app.selectbox(key="neurons-task").select("bio").run()
    assert app.selectbox(key="neurons-test").value == "data/entities-test.bio"


def test_a_template_is_previewed_and_candidates_have_pickers_of_their_own(visit, run_at_once, tmp_path):
    (tmp_path / "rows.csv").write_text("noun,target,foil\ndogs,are,is\ndog,is,are\n")
    (tmp_path / "verbs.csv").write_text("freq,verb\n9,are\n7,is\n2,sleep\n")
    typed = {"data": "rows.csv", "template": "The {noun} [MASK] old.", "candidates": "verbs.csv"}
    app = visit("results", results="new", **{f"any-cloze-{name}": value for name, value in typed.items()})
    assert ["The dogs [MASK] old.", "The dog [MASK] old."] in [[*one.value.get("text", ())] for one in app.dataframe]
    app.selectbox(key="any-cloze-candidates-column-text").select("verb").run()
    assert run_at_once(app).frame["rank"].max() <= 3


def upload(app, *files):
    return app.file_uploader[0].set_value([(name, content, "text/plain") for name, content in files]).run()


def test_a_spreadsheet_with_two_label_columns_shows_which_is_trained(visit, workspace, run_at_once):
    rows = pd.read_csv(workspace / "data/classes-train.tsv", sep="\t")
    rows = pd.DataFrame({"text": rows.iloc[:, 0], "label": ["x", "y"] * 25, "class": ["p", "q", "r", "p", "q"] * 10})
    rows.to_excel(sheet := io.BytesIO(), index=False)
    app = upload(visit("training", training="finetune", epochs=1), ("My labels.xlsx", sheet.getvalue()))
    assert app.selectbox(key="finetune-classes").format_func(address(app)["finetune-classes"]).startswith("My labels")
    assert "text = text, label = label; not read: class" in plain(app.caption)
    assert "'label' was taken as the label column, not 'class'" in plain(app.warning)
    picker = app.selectbox(key="finetune-classes-column-label")
    assert picker.options == ["label (found)", "text", "label", "class"]

    picker.select("class").run()
    assert list(app.dataframe[0].value["label"]) == list("pqrpq") and not app.warning
    run_at_once(app)
    assert Workbench.load(workspace / "my-classes").config.labels == ("p", "q", "r")
    assert "label = class" in plain(app.caption) and figure_count(app)
    next(button for button in app.button if button.label == "Open this model").click().run()
    assert address(app)["model"] == "my-classes" and {*app.dataframe[0].value["prediction"]} == {*"pqr"}


@pytest.mark.parametrize("order", [[["data", "gold"]], [["gold", "data"]], [["data"], ["gold"]], [["gold"], ["data"]]])
def test_the_two_files_of_wic_are_paired(visit, workspace, run_at_once, order):
    app = visit("probes", probes="new", task="senses", layers=1, controls=False, **{"probe-C": 1})
    for parts in order:
        upload(app, *((f"a.{part}.txt", (workspace / f"data/senses-train.{part}.txt").read_bytes()) for part in parts))
    assert not app.error and "no labels" not in plain(app.warning)
    report = run_at_once(app)
    direct = Workbench.load(workspace / "small").probe(
        "senses", train=workspace / "data/senses-train.data.txt", layers=[1], controls="none", C=1
    )
    assert list(report.frame["value"]) == pytest.approx(list(direct.frame["value"]))
    assert "a.data.txt" in app.selectbox(key="report").options[0]


def test_a_later_upload_of_the_same_name_never_meets_the_earlier_labels(visit, workspace):
    data, gold = ((workspace / f"data/senses-train.{part}.txt").read_bytes() for part in ("data", "gold"))
    app = upload(visit("probes", probes="new", task="senses"), ("a.data.txt", data), ("a.gold.txt", gold))
    upload(app, ("a.data.txt", b"".join(reversed(data.splitlines(keepends=True)))))
    assert (
        "a.gold.txt beside it, which is missing" in plain(app.error)
        and len(list(workspace.glob("uploads/*/a.data.txt"))) == 2
    )


@pytest.mark.parametrize(("name", "kept"), [("../../up.conllu", "up.conllu"), ("C:\\a\\..", "upload"), (".x?", "x_")])
def test_the_name_of_an_upload_is_kept_and_is_never_a_path(visit, workspace, tmp_path, name, kept):
    app = upload(visit("probes", probes="new"), (name, b"unique content"))
    (stored,) = [path for path in tmp_path.rglob("*") if path.is_file() and path.read_bytes() == b"unique content"]
    assert (stored.parents[1], stored.name) == (workspace / "uploads", kept)
    assert workspace / app.selectbox(key="train-conllu").value == stored


def test_of_two_uploads_the_training_file_is_fitted_on_and_the_other_scored_on(visit, workspace):
    files = [(name, (workspace / "data" / name).read_bytes()) for name in ("test.conllu", "train.conllu")]
    app = upload(visit("probes", probes="new"), *files)
    chosen = [app.selectbox(key=f"{part}-conllu").value for part in ("train", "test")]
    assert [name.split("/")[::2] for name in chosen] == [["uploads", "train.conllu"], ["uploads", "test.conllu"]]
    assert "Of 2 files, 'train.conllu' is chosen" in plain(app.warning)


def test_an_empty_upload_is_refused_beside_its_picker(visit):
    assert "is empty" in plain(upload(visit("probes", probes="new"), ("a.conllu", b"")).warning)
