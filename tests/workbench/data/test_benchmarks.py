import json
import unicodedata
from dataclasses import replace

import pandas as pd
import pytest

from bertology.model import BertologyError
from bertology.model.records import Answer
from bertology.workbench.data import (
    is_minimal_pairs,
    read_bio,
    read_choices,
    read_gap,
    read_minimal_pairs,
    read_squad,
    read_wic,
)

GAP_HEADER = "ID\tText\tPronoun\tPronoun-offset\tA\tA-offset\tA-coref\tB\tB-offset\tB-coref\n"


def squad(*questions, context="The cat sat."):
    paragraph = {"context": context, "qas": [{"id": f"q{n}", "question": "Who?", **q} for n, q in enumerate(questions)]}
    return json.dumps({"data": [{"title": "Cats", "paragraphs": [paragraph]}]}, indent=1)


def answer(text, start):
    return {"answers": [{"text": text, "answer_start": start}]}


def test_answerable_unanswerable_and_unlabelled(write):
    first, second = read_squad(write("a.json", squad(answer("cat", 4), {"answers": [], "is_impossible": True})))
    assert (first.answers, first.article, first.id, second.answers) == ((Answer("cat", 4),), "Cats", "q0", ())
    assert read_squad(write("b.json", squad({})))[0].answers is None


def test_the_hubs_flat_layout(write):
    item = {
        "title": "Cats",
        "context": "The cat.",
        "question": "Who?",
        "answers": {"text": ["cat"], "answer_start": [4]},
    }
    questions = read_squad(write("a.json", f"{json.dumps(item)}\n{json.dumps(item)}\n"))
    assert [(question.answers, question.article) for question in questions] == [((Answer("cat", 4),), "Cats")] * 2


def test_offsets_that_count_decomposed_accents_are_moved(write):
    context = unicodedata.normalize("NFD", "Zoë and René sat.")
    (question,) = read_squad(write("a.json", squad(answer("sat", context.index("sat")), context=context)))
    assert (question.context, question.answers) == ("Zoë and René sat.", (Answer("sat", 13),))


def test_a_wrong_offset_names_its_line_and_question(write):
    content = squad(answer("cat", 4), answer("sat", 7))
    line = content[: content.index('"text": "sat"')].count("\n")  # of the brace above it
    with pytest.raises(BertologyError, match=rf"a\.json:{line} \(question q1\): offset 7 points at ' sa'.*stands at 8"):
        read_squad(write("a.json", content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (squad(answer("sat.", -4)), "offset -4"),
        (squad(answer("cat", 4.5)), "whole number"),
        (squad(answer("cat", 4) | {"is_impossible": True}), "'is_impossible' is true"),
        (squad({"answers": [], "is_impossible": False}), "'is_impossible' is false"),
        (squad({}, answer("cat", 4), {}), "'answers' is missing"),
        (squad(answer("cat", 4), answer("cat", 4) | {"id": "q0"}), "used before"),
        (squad({"question": None}), "'question' is missing"),
        ('{"data": [{"title": "a"}]}', "under 'paragraphs'"),
        ("3", "under 'data'"),
    ],
)
def test_broken_squad(content, message, write):
    with pytest.raises(BertologyError, match=rf"a\.json:\d+.*{message}"):
        read_squad(write("a.json", content))


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (",startphrase,sent1,sent2,ending0,ending1,ending2,ending3,label\n0,x,It rains.,She,a,b,c,d,2\n", 2),
        (",startphrase,sent1,sent2,ending0,ending1,ending2,ending3\n0,x,It rains.,She,a,b,c,d\n", None),
        ("gold-ending,distractor-0,distractor-1,distractor-2,distractor-3,sent1,sent2\na,b,c,d,,It rains.,She\n", 0),
        ("o\tIt rains.\tShe a\tShe b\tShe c\tShe d\t3\n", 3),
        ("question,choice1,choice2,choice3,choice4,label\nIt rains.,She a,She b,She c,She d,1\n", 0),
    ],
)
def test_choice_layouts(content, label, write):
    (example,) = read_choices(write("a.csv", content))
    assert (example.context, example.choices) == ("It rains.", ("She a", "She b", "She c", "She d"))
    assert example.label == label


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("context,ending0,ending1,label\na,b,c,2\n", ":2: the label is 2, but the choices are 0 to 1"),
        ("context,ending0,ending1,ending3,label\na,b,c,d,1\n", ":1: there is no column 'ending2'"),
        ("sent1,ending1,ending2,ending3,label\na,b,c,d,1\n", ":1: there is no column 'ending0'"),
    ],
)
def test_broken_choices(content, message, write):
    with pytest.raises(BertologyError, match=rf"a\.csv{message}"):
        read_choices(write("a.csv", content))


def test_gap(write):
    row = '7\t"Al" met Bo and he left.\the\t{}\tAl\t1\tFALSE\tBo\t9\tTRUE\n'
    (example,) = read_gap(write("a.tsv", GAP_HEADER + row.format("1.6E+01")))
    mentions = (example.pronoun, *example.candidates)
    assert [example.text[mention.start : mention.end] for mention in mentions] == ["he", "Al", "Bo"]
    assert (example.labels, example.id) == ((False, True), "7")
    with pytest.raises(BertologyError, match=r"a\.tsv:2: offset 15 points at ' h'"):
        read_gap(write("a.tsv", GAP_HEADER + row.format(15)))


def test_wic(write, notices):
    path = write("dev.data.txt", 'bank\tN\t1-0\t" bank .\tBanks fail , too .\nrun\tV\t0-1\tRun !\tI run .\n')
    assert [pair.same for pair in read_wic(path)] == [None, None] and "no labels" in notices[0]
    write("dev.gold.txt", "F\nT\n")
    first, second = read_wic(path.parent)
    assert [words[at] for words, at in zip(first.sentences, first.positions, strict=True)] == ["bank", "Banks"]
    assert (first.same, second.same) == (False, True)
    write("dev.gold.txt", "F\n")
    with pytest.raises(BertologyError, match=r"has 1 labels, and .* has 2 rows"):
        read_wic(path)
    with pytest.raises(BertologyError, match=r"b\.txt:1: position 2 \(from 0\) is past"):
        read_wic(write("b.txt", "run\tV\t2-1\tRun !\tI run .\n"))


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_wic_in_a_binary_table(write, tmp_path, ending):
    def saved(name, frame):
        (frame.to_excel if ending == "xlsx" else frame.to_parquet)(path := tmp_path / f"{name}.{ending}", index=False)
        return path

    def pairs(path):
        return [replace(pair, source="") for pair in read_wic(path)]

    clean = write("dev.data.txt", "bank\tN\t1-0\tA bank .\tBanks fail .\nrun\tV\t0-1\tRun !\tI run .\n")
    write("dev.gold.txt", "F\nT\n")
    table = pd.read_csv(clean, sep="\t", names=["lemma", "part_of_speech", "positions", "sentence1", "sentence2"])
    assert pairs(saved("whole", table.assign(label=["F", "T"]))) == pairs(clean)
    saved("two.gold", pd.DataFrame({"label": [False, True]}))
    assert pairs(saved("two.data", table)) == pairs(clean)
    saved("two.gold", table)
    with pytest.raises(BertologyError, match="should hold one column of labels"):
        read_wic(tmp_path / f"two.data.{ending}")
    with pytest.raises(BertologyError, match="there is no column 'positions'"):
        read_wic(saved("lacking", table.drop(columns="positions")))


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_a_tag_column_by_number_in_a_binary_table(tmp_path, ending):
    frame = pd.DataFrame({"sentence": [1, 1], "word": ["Ann", "ran"], "tag": ["O", "O"], "mine": ["B-PER", "O"]})
    (frame.to_excel if ending == "xlsx" else frame.to_parquet)(path := tmp_path / f"words.{ending}", index=False)
    assert [sentence.labels("bio") for sentence in read_bio(path, tag_column=4)] == [("B-PER", "O")]


def test_minimal_pairs(write):
    blimp = {"sentence_good": "A.", "sentence_bad": "B.", "linguistics_term": "binding", "UID": "principle_A"}
    paths = [write("x.jsonl", json.dumps(blimp)), write("mine.csv", "Bad;Good\nB.;A.\n")]
    assert [(pair.good, pair.bad, pair.paradigm, pair.phenomenon) for pair in read_minimal_pairs(paths)] == [
        ("A.", "B.", "principle_A", "binding"),
        ("A.", "B.", "mine", "mine"),
    ]
    other = write("b.csv", "ja,nein\nA.,B.\n")
    assert is_minimal_pairs(paths) and not is_minimal_pairs(other)
    assert read_minimal_pairs(other, good_column="ja", bad_column="nein")[0].bad == "B."
    with pytest.raises(BertologyError, match="Say which columns"):
        read_minimal_pairs(other)
