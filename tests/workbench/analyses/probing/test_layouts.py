"""Every kind of file, with a label that the words give away and one that nothing does."""

import random

import pytest

from bertology.model.errors import BertologyError
from bertology.workbench.analyses.probing import probe
from support.probing import TAGS, plant

WORDS = [word for word in TAGS if word != "cat"]


def scores(wb, task, train, **options):
    options = {"sites": "embed.token", "controls": "none", **options}
    return probe(wb, task, train=train, **options).summary.iloc[0]


def texts(count=300):
    """Each with the number of cats in it, and a number that has nothing to do with it."""
    generator = random.Random(0)
    for _ in range(count):
        cats = generator.randrange(2)
        words = generator.sample(generator.choices(WORDS, k=6 - cats) + ["cat"] * cats, 6)
        yield " ".join(words), cats, generator.randrange(2)


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def test_a_table_of_classes_or_numbers(tiny, tmp_path):
    path = write(tmp_path / "own.csv", ["words,cats,coin", *(",".join(map(str, row)) for row in texts())])

    def run(task, column, **options):
        return scores(tiny(), task, path, text_column="words", label_column=column, **options)

    assert run("sentence-class", "cats")["accuracy"] == 1
    assert run("sentence-class", "coin")["accuracy"] < 0.65
    assert run("sentence-number", "cats")["r2"] > 0.999
    assert run("sentence-number", "coin")["r2"] < 0.05
    blind = run("sentence-class", "cats", pooling="cls")  # the embedding of [CLS] has not seen the text
    assert blind["accuracy"] == blind["majority_accuracy"]
    with pytest.raises(BertologyError, match="tasks for a table are sentence-class"):
        scores(tiny(), "cats", write(tmp_path / "own.conllu", ["words,cats"]))


def test_glue_pairs_and_unlabelled_test_files(tiny, tmp_path):
    rows = [f"the dog\t{text}\t{'not_' * cats}entailment" for text, cats, _ in texts(100)]
    path = write(tmp_path / "train.tsv", ["sentence1\tsentence2\tlabel", *rows])
    report = probe(tiny(), "rte", train=path, sites="embed.token")
    assert report.summary.loc[0, "accuracy"] == 1
    assert "selectivity" not in report.summary
    assert report.apply(tiny(), "the dog", "a cat sat on the mat").predicted == ("not_entailment",)
    with pytest.raises(BertologyError, match="fitted on pairs"):
        report.apply(tiny(), "the dog")
    with pytest.raises(BertologyError, match="one has pairs, the other not"):
        scores(tiny(), "sentence-class", path, test=write(tmp_path / "single.tsv", ["text\tlabel", "a\tentailment"]))
    with pytest.raises(BertologyError, match="test data has no labels"):
        scores(tiny(), "rte", path, test=write(tmp_path / "test.tsv", ["sentence1\tsentence2", "a\tb"]))


def test_senteval_has_its_own_test_part(tiny, tmp_path):
    parts = ["tr"] * 70 + ["va"] * 20 + ["te"] * 10
    rows = list(texts(100))
    path = write(
        tmp_path / "task.txt", [f"{part}\t{c}\t{text}" for part, (text, c, _) in zip(parts, rows, strict=True)]
    )
    report = probe(tiny(), "senteval", train=path, sites="embed.token", controls="none")
    assert list(report.texts) == [text for text, _, _ in rows[90:]]
    assert report.summary.loc[0, "accuracy"] == 1


def test_an_entity_counts_only_if_it_is_whole(tiny, tmp_path):
    fitted = [f"{word} O\nold B-PET\ncat I-PET\n{other} O\nkey B-THING\n" for word in WORDS[:2] for other in WORDS[3:7]]
    train = write(tmp_path / "train.bio", fitted)
    test = write(tmp_path / "test.bio", ["old B-PET\ncat I-PET\ndog I-PET\nkey B-THING\n", "key B-THING\n"])
    tagged = scores(tiny(), "bio", train, test=test)
    assert (tagged["accuracy"], tagged["entity_f1"]) == pytest.approx((4 / 5, 2 / 3))
    typed = probe(tiny(), "entity", train=train, test=test, sites="embed.token").predictions()
    assert typed[["item", "predicted"]].to_numpy().tolist() == [["old cat dog", "PET"], *[["key", "THING"]] * 2]


def test_arcs(tiny, treebank):
    assert scores(tiny(), "arc-label", **treebank)["accuracy"] == 1
    assert scores(tiny(), "arc-presence", **treebank)["accuracy"] < 0.56  # the heads have nothing to do with the words
    assert scores(tiny(), "arc-presence", sites="embed.position", **treebank)["accuracy"] > 0.7  # but they come first


@pytest.mark.parametrize("kind", ["cosine", "linear"])
def test_word_senses(tiny, tmp_path, kind):
    rows = list(texts(600))
    pairs = list(zip(rows[::2], rows[1::2], strict=True))
    path = write(tmp_path / "all.data.txt", [f"door\tN\t0-6\tdoor {a[0]}\t{b[0]} door" for a, b in pairs])
    write(tmp_path / "all.gold.txt", ["FT"[a[1] == b[1]] for a, b in pairs])
    sense = plant(lambda words: [[3.0 if "cat" in words else -3.0]] * len(words), "sense")
    assert scores(tiny(), "senses", path, probe=kind, hooks={"embed.token": sense})["accuracy"] == 1
    assert scores(tiny(), "wic", path, probe=kind)["accuracy"] < 0.65


def test_word_senses_without_their_gold_file(tiny, tmp_path):
    path = write(tmp_path / "dev.data.txt", ["door\tN\t0-1\tdoor .\ta door"])
    with pytest.raises(BertologyError, match=r"dev\.gold\.txt beside it, which is missing"):
        probe(tiny(), "senses", train=path)


def test_coreference_beside_the_nearer_name(tiny, tmp_path):
    lines = ["Text\tPronoun\tPronoun-offset\tA\tA-offset\tA-coref\tB\tB-offset\tB-coref"]
    for text, swapped, coin in texts(200):
        (a, b), pronoun = ("dog", "cat") if swapped else ("cat", "dog"), ("she", "he")[coin]
        lines.append(f"{a} {b} {pronoun} {text}\t{pronoun}\t8\t{a}\t0\t{swapped == coin}\t{b}\t4\t{swapped != coin}")
    path = write(tmp_path / "gap.tsv", lines)
    found = scores(tiny(), "coreference", path, test=path)  # she is always the cat
    assert (found["accuracy"], found["f1"], found["choice_accuracy"]) == (1, 1, 1)
    second = sum(line.endswith("True") for line in lines) / 200
    assert [found[f"nearer_{name}"] for name in ("accuracy", "f1", "choice_accuracy")] == pytest.approx([second] * 3)
    assert scores(tiny(), "gap", path, sites="embed.segment")["choice_accuracy"] == 0.5
