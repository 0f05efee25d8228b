"""Seeded property tests: what a standard writer saves comes back, and no file ends in anything but our own error."""

import csv
import io
import json
import random
import unicodedata

import pytest

from bertology.model import BertologyError
from bertology.model.records import Example, Question, Sentence
from bertology.workbench import data
from bertology.workbench.demo import write_demo_data

ATOMS = [*"aB1 ,;|\"'#=\\{[_-.", "NA", "é", "e\u0301", "特", "😀", "\u200b", "\u2028", "\xa0", "ع", "text", "label"]


def draw(generator, extra=""):
    while True:
        text = "".join(generator.choices([*ATOMS, *extra], k=generator.randint(1, 6))).strip()
        if text and not set(text) <= set("-=_"):
            return text


def composed(text):
    return unicodedata.normalize("NFC", text)


def test_tables_round_trip(write):
    for seed in range(400):
        generator = random.Random(seed)
        extra = "\n\t"[seed % 2]  # with both in a cell, tab-separated rows can be read in two ways
        rows = [(draw(generator, extra), f"c{generator.randrange(3)}") for _ in range(generator.randint(1, 5))]
        content = io.StringIO()
        quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        order = generator.choice([1, -1])
        writer = csv.writer(content, delimiter=generator.choice(",;\t"), quoting=quoting)
        writer.writerows(row[::order] for row in [("text", "label"), *rows])
        lines = "\n".join(json.dumps({"text": text, "label": label}, ensure_ascii=seed % 2) for text, label in rows)
        for name, saved in (("a.csv", content.getvalue()), ("a.jsonl", lines)):
            path = write(name, saved.encode(generator.choice(["utf-8", "utf-8-sig", "utf-16"])))
            found = [(example.text, example.label) for example in data.read_examples(path)]
            assert found == [(composed(text), label) for text, label in rows], (seed, name)


def test_any_words_keep_their_labels(write):
    for seed in range(300):
        generator = random.Random(seed)
        words = [draw(generator) for _ in range(generator.randint(1, 8))]
        tags = tuple(generator.choices(["O", "B-PER"], k=len(words)))
        heads = tuple(generator.randint(1, position) if position else 0 for position in range(len(words)))
        rows = list(enumerate(zip(words, tags, heads, strict=True), 1))
        tree = "".join(f"{n}\t{word}\t_\t{tag}\t_\t_\t{head}\tdep\t_\t_\n" for n, (word, tag, head) in rows)
        (sentence,) = data.read_conllu(write("a.conllu", tree))
        assert (sentence.words, sentence.labels("upos"), sentence.heads) == (tuple(map(composed, words)), tags, heads)
        (sentence,) = data.read_bio(write("a.bio", "".join(f"{word}\t{tag}\n" for _, (word, tag, _) in rows)))
        assert (sentence.words, sentence.labels("bio")) == (tuple(map(composed, words)), tags), seed


def test_a_damaged_file_is_read_or_refused_plainly(write, tmp_path):
    folder = write_demo_data(tmp_path / "demo", scale=0.001)
    readers = {
        "train.conllu": data.read_tagged,
        "entities-test.bio": data.read_tagged,
        "numbers-test.tsv": data.read_examples,
        "choices-test.csv": data.read_choices,
        "coreference-test.tsv": data.read_gap,
        "senses-test.data.txt": data.read_wic,
        "agreement.tsv": data.read_minimal_pairs,
        "questions-test.json": data.read_squad,
        "sentences.txt": data.read_corpus,
    }
    generator, outcomes = random.Random(0), set()
    for name, read in readers.items():
        for _ in range(100):
            content = bytearray((folder / name).read_bytes()[:6000].rpartition(b"\n")[0])
            for _ in range(generator.randint(1, 3)):
                start = generator.randrange(len(content))
                noise = generator.choices(b'\t\n\r",;#{}[]09-\xe9\xff ', k=generator.randint(0, 3))
                content[start : start + generator.randint(0, 20)] = bytes(noise)
            other = generator.choice(list(readers.values()))
            for reader in (read, other):
                try:
                    outcomes.add(bool(list(reader(write(name, bytes(content))))))
                except BertologyError as error:
                    outcomes.add("refused")
                    assert name in str(error)
    assert outcomes == {True, "refused"}


def test_a_split_is_seeded_and_keeps_documents_and_repeats_together():
    sentences = [Sentence((f"w{number}",), document=f"d{number // 4}") for number in range(200)]
    kept, held = data.hold_out(sentences, seed=1)
    assert len(held) == 20 and sorted(kept + held, key=sentences.index) == sentences
    assert not {sentence.document for sentence in kept} & {sentence.document for sentence in held}
    assert data.hold_out(sentences, seed=1)[1] == held != data.hold_out(sentences, seed=2)[1]
    kept, held = data.hold_out([Example(f"t{number % 50}", id=str(number)) for number in range(100)], share=0.2)
    assert len(held) == 20 and not {example.text for example in kept} & {example.text for example in held}


def test_a_split_of_few_articles_or_of_too_little(notices):
    questions = [Question(f"q{number}", f"c{number // 2}", article=f"a{number // 20}") for number in range(40)]
    kept, held = data.hold_out(questions)
    assert len(held) == 4 and not {question.context for question in kept} & {question.context for question in held}
    assert "only 2 documents" in notices[0]
    assert [len(side) for side in data.hold_out(["a", "b"])] == [1, 1]
    with pytest.raises(BertologyError, match="too small to split"):
        data.hold_out(questions[:2])
