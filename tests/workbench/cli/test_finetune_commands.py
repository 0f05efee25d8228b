"""The three commands, on each of GLUE's layouts."""

import csv
import io
import json

import pytest

NLI = ("entailment", "not_entailment")
BINARY = ("0", "1")
# The columns, with A and B for the texts and L for the label; the labels; the task's metrics
LAYOUTS = {
    "cola": ("source L mark A", BINARY, ["matthews"]),
    "sst2": ("sentence=A label=L", BINARY, ["accuracy"]),
    "mrpc": ("\ufeffQuality=L #1_ID #2_ID #1_String=A #2_String=B", BINARY, ["f1", "accuracy"]),
    "stsb": ("index genre filename year sentence1=A sentence2=B score=L", ("0.500", "4.200"), ["pearson", "spearman"]),
    "qqp": ("id qid1 qid2 question1=A question2=B is_duplicate=L", BINARY, ["f1", "accuracy"]),
    "mnli": (
        "index promptID pairID genre sentence1_parse sentence2_parse sentence1=A sentence2=B label1 gold_label=L",
        ("contradiction", "entailment", "neutral"),
        ["accuracy"],
    ),
    "qnli": ("index question=A sentence=B label=L", NLI, ["accuracy"]),
    "rte": ("index sentence1=A sentence2=B label=L", NLI, ["accuracy"]),
    "wnli": ("index sentence1=A sentence2=B label=L", BINARY, ["accuracy"]),
}
CUES = ("cat", "dog", "key")


def write_glue(path, task, *, labelled=True):
    """Twelve rows, whose last text says what the label is. Each has a quotation mark that never closes."""
    layout, labels, _ = LAYOUTS[task]
    if task == "cola" and not labelled:
        layout = "index sentence=A"
    columns = [(name.split("=")[0], name.split("=")[-1]) for name in layout.split() if labelled or name[-1] != "L"]
    lines = ["\t".join(name.replace("_", " ") if name[0] == "#" else name for name, _ in columns)]
    for number in range(12):
        cue = f'" the {CUES[number % len(labels)]}'
        cells = {"A": "we see" if "=B" in layout else cue, "B": cue, "L": labels[number % len(labels)]}
        lines.append("\t".join(cells.get(role, str(number)) for _, role in columns))
    path.write_text("\n".join(lines[task == "cola" and labelled :]) + "\n")
    return path


def rows(finished):
    assert finished.status == 0, finished.err
    return list(csv.DictReader(io.StringIO(finished.out)))


@pytest.mark.parametrize("task", LAYOUTS)
def test_each_glue_layout_from_training_to_prediction(cli, tiny_folder, tmp_path, task):
    _, labels, names = LAYOUTS[task]
    train, test = write_glue(tmp_path / "train.tsv", task), write_glue(tmp_path / "test.tsv", task, labelled=False)
    files = ("--task", task, "--train", train, "--dev", train, "--out", tmp_path / "out")
    trained = rows(cli("finetune", tiny_folder(), *files, "--epochs", 30, "--learning-rate", 0.005, "--format", "csv"))
    assert list(trained[0]) == ["metric", "value"]
    assert [row["metric"] for row in trained[: len(names)]] == names
    assert all(float(row["value"]) > 0.85 for row in trained[: len(names)])
    assert rows(cli("evaluate", tmp_path / "out", train, "--format", "csv"))[: len(names)] == trained[: len(names)]
    predicted = [row["prediction"] for row in rows(cli("predict", tmp_path / "out", test, "--format", "csv"))]
    if task == "stsb":
        assert list(map(float, predicted)) == pytest.approx([0.5, 4.2] * 6, abs=0.7)
    else:
        assert predicted == list(labels) * (12 // len(labels))


def test_label_map_and_the_other_tables(cli, tiny_folder, tmp_path):
    model, path = tiny_folder("bert", "sequence"), tmp_path / "dev.tsv"
    path.write_text("text\tlabel\nthe cat\tja\na dog\tnein\n")
    refused = cli("evaluate", model, path)
    assert (refused.status, refused.out) == (2, "")
    assert "dev.tsv:2: the model has no label 'ja'" in refused.err
    mapped = ("evaluate", model, path, "--label-map", "yes=ja,maybe=ja", "--label-map", "no=nein")
    table = rows(cli(*mapped, "--table", "predictions", "--format", "csv"))
    assert [row["label"] for row in table] == ["ja", "nein"]
    assert {row["prediction"] for row in table} <= {"ja", "nein"}
    assert cli(*mapped).out.split()[-2:] == ["examples", "2"]
    assert cli(*mapped, "--table", "labels").out.split()[:2] == ["label", "f1"]
    assert "MODEL_LABEL=DATA_LABEL" in cli("evaluate", model, path, "--label-map", "yes").err


def test_predict_takes_one_input(cli, tiny_folder):
    model = tiny_folder("bert", "choice")
    done = cli("predict", model, "--text", "the cat", "--pair", "sat", "--pair", "sleeps", "--format", "json")
    assert {row["prediction"] for row in json.loads(done.out)} == {"sat", "sleeps"}
    assert cli("predict", model).status == 2
    done = cli("predict", tiny_folder("bert", "span"), "--text", "who", "--pair", "cat", "--no-answer")
    assert len(done.out.splitlines()) == 3  # the header, "cat" and no answer
