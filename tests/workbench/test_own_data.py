"""A researcher's own tables and texts, through analyses, commands and trainers."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score, matthews_corrcoef

from bertology.model import BertologyError, BertologyWarning, Example, Question, Sentence
from bertology.workbench import Workbench, ablate, finetune, pretrain
from support.contract import LABELLED, PAIRS, TEXTS, TREES

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")

OWN = PAIRS.drop(columns="paradigm").rename(columns={"good": "sent_ok", "bad": "sent_odd"})
ROLES = {"good": "sent_ok", "bad": "sent_odd"}
LONG = " ".join(np.random.default_rng(0).choice(["the", "cat", "dog", "saw", "keys", "mat", "we", "door"], 120))


def test_pairs_by_the_users_own_column(tiny):
    right = tiny().score(OWN["sent_ok"]).scores > tiny().score(OWN["sent_odd"]).scores
    found = tiny().score_pairs(OWN, columns=ROLES, by="kind")
    assert found.frame[["kind", "pairs", "accuracy"]].values.tolist() == [
        ["one", 7, right[:7].mean()],
        ["many", 3, right[7:].mean()],
        ["(all)", 10, right.mean()],
    ]
    assert found.describe().labels == ("one", "many", "(all)")


def test_a_users_column_never_replaces_one_of_the_result(tiny):
    found = tiny().score(TEXTS.assign(score=[1] * 4 + [2] * 6, item=range(10, 20)), by="score")
    assert found.items["score"].tolist() == found.scores.tolist() and found.items["item (data)"][0] == 10
    assert found.frame["score (data)"].tolist() == [1, 2]
    assert found.frame["score"].tolist() == pytest.approx([found.scores[:4].mean(), found.scores[4:].mean()])


@pytest.mark.parametrize("command", ["score", "score-pairs", "ablate", "importance", "prune", "patch", "faithfulness"])
def test_every_command_that_takes_pairs_takes_their_columns(command, cli, tiny_folder, tmp_path):
    for folder, table in (("own", OWN), ("usual", OWN.rename(columns={name: role for role, name in ROLES.items()}))):
        (tmp_path / folder).mkdir()
        table[:4].to_csv(tmp_path / folder / "pairs.csv", index=False)
    start = [command, tiny_folder(), "--format", "csv", *["--methods", "saliency"] * (command == "faithfulness")]
    start += ["--data"] * (command in ("ablate", "patch", "faithfulness"))

    found = cli(*start, tmp_path / "own/pairs.csv", "--column", "good=sent_ok", "--column", "bad=sent_odd")
    refused = cli(*start, tmp_path / "own/pairs.csv")

    assert found.status == 0 and found.out == cli(*start, tmp_path / "usual/pairs.csv").out
    assert len(pd.read_csv(io.StringIO(found.out))) > 1
    assert refused.status == 2 and "'sent_ok', 'sent_odd'" in refused.err and "--column good=NAME" in refused.err


def test_the_name_of_a_file_is_not_analysed_in_silence(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("sentences.txt", "corpus"):
        (tmp_path / name).write_text("the cat sat\nwe sleep\n")
    assert tiny().score("sentences.txt").sentences == ("the cat sat", "we sleep")
    for given in ("sentence.txt", "corpus", ["sentences.txt"]):
        assert "was read as a sentence" in tiny().score(given).notices[0]
    with pytest.warns(BertologyWarning, match="not as the name of a file"):
        tiny().run("sentences.txt")
    assert tiny().score("the cat sat").notices == ()


@pytest.mark.parametrize("method", ["run", "fill_mask", "attribute", "encode"])
def test_a_list_of_sentences_is_not_joined_into_one_input(method, tiny):
    for sentences in (["The cat [MASK].", "We [MASK]."], ["the keys [MASK] here"], ["The cat [MASK] here.", "Yes."]):
        with pytest.raises(BertologyError, match="holds sentences"):
            getattr(tiny(), method)(sentences)
    assert getattr(tiny(), method)(["the", "10 000", "cats", "[MASK]"])


def intact_score(wb, data, **options):
    ranking = [(layer, head) for layer in (1, 2, 3) for head in (1, 2, 3, 4)]
    return wb.prune_heads(data, ranking=ranking, counts=[0], draws=1, **options).least_first[0]


@pytest.mark.parametrize(
    ("labels", "given", "label_map"),
    [
        (("yes", "no"), ("0", "1"), None),
        (("Not-Sure", "SURE"), ("not_sure", "sure"), None),
        (("a", "b", "c"), ("x", "y"), {"a": "x", "b": "y", "c": "x"}),
    ],
)
def test_evaluate_and_pruning_give_one_accuracy(labels, given, label_map, relabelled):
    wb, examples = relabelled("sequence", labels), TEXTS.assign(label=[given[0]] * 7 + [given[1]] * 3)
    accuracy = wb.evaluate(examples, label_map=label_map).metrics["accuracy"]
    assert intact_score(wb, examples, label_map=label_map) == pytest.approx(accuracy)


def test_pruning_matches_labels_by_meaning_and_guesses_no_order(tiny, relabelled, tmp_path):
    table = TEXTS.rename(columns={"text": "sentence"}).assign(label=[1] * 7 + [0] * 3)
    tuned = Workbench.load(finetune(tiny(), task="sst2", train=table, dev=table, out=tmp_path / "out", epochs=1).folder)
    reversed_names = Workbench(relabelled("sequence", ("positive", "negative")).checkpoint)
    reversed_names.name = tuned.name  # whose record says that the task is sst2
    assert intact_score(reversed_names, table) == pytest.approx(reversed_names.evaluate(table).metrics["accuracy"])
    for score in (tiny("bert", "sequence").evaluate, tiny("bert", "sequence").head_importance):
        with pytest.raises(BertologyError, match="label_map"):  # two numbers for three named classes
            score(table)


def test_a_long_text_is_cut_for_an_explanation_as_for_evaluate(tiny, tmp_path):
    run = finetune(tiny(), task="classes", train=LABELLED, dev=LABELLED, out=tmp_path / "out", epochs=1, max_length=8)
    wb = Workbench.load(run.folder)
    row = wb.evaluate([Example(LONG, label="yes")]).predictions.iloc[0]
    effect = wb.intervene(LONG, ablate("1-1"), target="yes", foil="no")
    assert effect.probabilities[0] == pytest.approx([row["probability_yes"], row["probability_no"]], abs=1e-6)
    assert len(wb.attribute(LONG, method="saliency").tokens) == 8 and "cut to 8" in effect.notices[0]


def test_a_long_sentence_is_tagged_in_windows_by_all(tiny):
    wb, words = tiny("bert", "token"), LONG.split()
    sentence = Sentence(tuple(words), {"bio": ("O", "B-X", "B-OTHER") * 40})
    table = wb.evaluate([sentence]).predictions
    for at in (0, 60, 119):
        effect = wb.intervene(words, ablate("1-1"), position=at + 1)
        assert effect.target == table["prediction"][at] and "in windows" in effect.notices[0]
        assert effect.probabilities[0, 0] == pytest.approx(table["probability"][at], abs=1e-5)
    assert intact_score(wb, [sentence]) == pytest.approx(table["correct"].mean())


def test_a_long_passage_gives_an_explanation_the_answer_of_predict(tiny):
    wb = tiny("bert", "span")
    for passage in (LONG, " ".join(LONG.split()[::-1])):
        row = wb.predict([Question("who saw ?", passage)]).frame.iloc[0]
        why = wb.attribute("who saw ?", pair=passage, method="saliency")
        assert why.target.rpartition(" [")[0] == row["prediction"] and why.output == pytest.approx(
            row["score"], abs=1e-4
        )
    patched = wb.patch_activations("who saw ?", "who sat ?", pair=passage)
    assert patched.clean_output == pytest.approx(row["score"], abs=1e-4)


def test_a_traces_readings_record_their_options(tiny):
    trace = tiny().run("the cat [MASK] here")
    results = [trace.fill_mask(), trace.fill_mask(top=2), trace.attention_map("1-1"), trace.attention_map("1-2")]
    results += [trace.attention_map("1-1", average=True), trace.query_key("1-1", 1, 2), trace.query_key("1-1", 2, 1)]
    assert len({repr(result.provenance) for result in results}) == len(results)


def test_a_notice_that_is_raised_twice_is_shown_once(tiny):
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        found = tiny().cka([LONG, "a cat"], tiny())
    assert [str(one.message) for one in raised] == list(found.notices) and len(raised) == 1


def test_evaluate_gives_the_tasks_metrics_for_each_group(tiny):
    found = tiny("bert", "sequence").evaluate(LABELLED, by="kind")
    for (_, rows), (_, row) in zip(found.predictions.groupby("kind", sort=False), found.frame.iterrows(), strict=True):
        assert row["macro_f1"] == pytest.approx(f1_score(rows["label"], rows["prediction"], average="macro"))
        assert row["matthews"] == pytest.approx(matthews_corrcoef(rows["label"], rows["prediction"]))


def test_a_probe_by_group_adds_up_to_its_score(tiny):
    options = {"train": TREES[:6], "test": TREES, "layers": [0, 2], "controls": "none", "C": 1e-3}
    found = tiny().probe("deprel", **options, by="kind")
    overall = (found.frame["accuracy"] * found.frame["count"]).groupby(found.frame["layer"]).sum() / len(TREES)
    assert overall.tolist() == pytest.approx(found.summary["accuracy"].tolist())
    assert found.predictions()["kind"].tolist() == TREES["kind"].repeat(5).tolist()


def test_both_trainers_learn_from_a_frame_what_they_learn_from_its_file(tiny, tmp_path):
    own = LABELLED.rename(columns={"text": "body", "label": "mood"})
    own.to_csv(tmp_path / "rows.csv", index=False)
    small = {"size": "1L/32H/2A", "vocab_size": 60, "steps": 2, "batch_tokens": 256, "next_sentence": False}
    weights = []
    for number, given in enumerate((own, tmp_path / "rows.csv", own.to_dict("records"))):
        pretrain(given, columns={"text": "body"}, out=tmp_path / f"run{number}", **small)
        roles = {"text": "body", "label": "mood"}
        run = finetune(
            tmp_path / f"run{number}", task="classes", train=given, columns=roles, out=tmp_path / str(number)
        )
        weights.append(run.provenance["weights"])
    assert len(set(weights)) == 1
    assert Workbench.load(run.folder).evaluate(own).examples == len(own)  # the columns are remembered


def test_every_role_of_fine_tuning_is_remembered_and_the_usual_names_still_work(tiny, tmp_path):
    frame = TREES.assign(norm=[["a"] * 5] * len(TREES))
    finetune(tiny(), task="upos", train=frame, dev=frame, columns={"words": "norm"}, out=tmp_path / "out", epochs=1)
    wb = Workbench.load(tmp_path / "out")
    assert set(wb.evaluate(frame).predictions["word"]) == {"a"}
    usual = wb.evaluate(TREES)
    assert "cat" in set(usual.predictions["word"]) and "lacks 'norm'" in usual.notices[0]


def test_a_chosen_role_wins_over_a_column_of_its_name(tiny):
    found = tiny().score_pairs(PAIRS.assign(phenomenon="one for all"), columns={"phenomenon": "kind"})
    assert found.frame["phenomenon"].tolist() == ["many", "one", "(all)"]


def test_groups_are_found_in_any_case_and_doubtful_ones_are_noted(tiny):
    frame = PAIRS.rename(columns={"kind": "KIND"}).assign(pair=list("aaaaabbbbB"))
    assert tiny().score_pairs(frame, by="kind").frame["kind"].tolist() == ["one", "many", "(all)"]
    assert "write 'pair (data)'" in tiny().score_pairs(frame, by="pair").notices[-1]
    found = tiny().score_pairs(frame, by="pair (data)")
    assert found.frame["pairs"].tolist() == [5, 4, 1, 10] and "differ only in case" in found.notices[0]


def test_scores_by_a_column_of_the_words(tiny):
    found = tiny().probe("deprel", train=TREES[:6], test=TREES, layers=2, controls="none", C=1e-3, by="upos")
    rows = found.predictions()
    assert rows["upos"].tolist() == TREES["upos"].sum()
    expected = (rows["gold"] == rows["predicted"]).groupby(rows["upos"], sort=False).mean()
    assert found.frame["accuracy"].tolist() == pytest.approx(expected.tolist())
    tagged = tiny("bert", "token").evaluate(TREES.assign(tags=[["O", "B-X", "O", "O", "B-X"]] * 10), by="upos")
    assert tagged.frame["upos"].tolist() == ["DET", "NOUN", "VERB"]


def test_a_text_column_is_read_before_a_tokenizers_pieces(tiny):
    with_ids = TEXTS.assign(tokens=[[101, 5, 6]] * len(TEXTS))
    pd.testing.assert_frame_equal(tiny().anisotropy(with_ids).frame, tiny().anisotropy(TEXTS).frame)


def test_a_tagger_with_plain_labels_keeps_the_first_word_of_each_entity(relabelled):
    wb = relabelled("token", ("O", "PER"))
    begun, inside, other = (
        wb.head_importance([Sentence(("the", "cat"), {"bio": ("B-PER", tag)})]) for tag in ("B-PER", "I-PER", "B-LOC")
    )
    np.testing.assert_array_equal(begun.importance, inside.importance)
    assert begun.importance.any() and "1 words have a bio tag that the model lacks" in other.notices[-1]


def test_what_the_release_took_is_still_taken(tiny, tmp_path):
    wb, texts = tiny(), TEXTS["text"].tolist()
    assert wb.score(dict.fromkeys(texts).keys()).sentences == tuple(texts)
    assert wb.cka(texts, layers=np.arange(2), max_words=1e4, seed=None).layers == (0, 1)
    assert list(wb.mean_ablate([[1, 2]], reference=TEXTS)) == ["layer.1.head.2.z"]
    (tmp_path / "a.bio").write_text("the\tO\ncat\tB-X\n\nwe\tO\nsleep\tO\n")
    assert wb.head_importance(tmp_path / "a.bio").count == 2


def test_embed_takes_a_table_of_words(tiny):
    found = tiny().embed(TREES.rename(columns={"words": "mine"}), columns={"words": "mine"})
    assert all(map(torch.equal, found, tiny().embed(TREES["words"].tolist()))) and len(found) == len(TREES)


def test_an_empty_name_is_not_the_current_folder(cli, tiny_folder):
    finished = cli("score", tiny_folder(), "")
    assert finished.status == 2 and "named ''" in finished.err


def test_words_and_texts_are_told_apart_by_their_neighbours(tiny):
    named = TREES.assign(document=[f"doc{number}" for number in range(len(TREES))])
    pd.testing.assert_frame_equal(tiny().anisotropy(named).frame, tiny().anisotropy(TREES).frame)
    studied = pd.DataFrame({"sentence": ["the cat sat"] * 2, "word": ["cat", "the"]})
    assert tiny("bert", "token").predict(studied).frame["word"].tolist() == ["the", "cat", "sat"] * 2
    assert tiny().run(["we", "saw", "Acme Inc.", "."]).notices == () and tiny().embed(iter([])) == []


def test_a_tagger_remembers_the_columns_of_a_file_that_looks_like_bio(tiny, tmp_path):
    (tmp_path / "a.conll").write_text(
        "sid\tw\tgold\tother\n" + "".join(f"{n}\tthe\tO\tO\n{n}\tcat\tB-X\tO\n" for n in range(9))
    )
    files = {"train": tmp_path / "a.conll", "dev": tmp_path / "a.conll", "out": tmp_path / "out"}
    run = finetune(tiny(), task="ner", columns={"words": "w", "tags": "gold", "sentence": "sid"}, epochs=1, **files)
    assert Workbench.load(run.folder).evaluate(files["dev"]).predictions["label"].tolist() == ["O", "B-X"] * 9
