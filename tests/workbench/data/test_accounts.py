"""Each reader, and `bertology data show`, says how a file was read."""

import logging
from pathlib import Path

import pytest

from bertology.workbench import read_corpus, read_minimal_pairs, read_tagged

SAMPLES = Path(__file__).parent / "samples"


def test_each_reader_says_in_one_line_how_it_read(caplog, write):
    for name in ("a", "b"):
        folder = write(f"own/{name}.csv", (SAMPLES / "pairs-own-names.csv").read_bytes()).parent
    with caplog.at_level(logging.INFO, "bertology"):
        read_minimal_pairs(folder, columns={"good": "sent_ok", "bad": "sent_odd"})
        read_tagged(SAMPLES / "entities-with-ids.tsv")
        list(read_corpus(SAMPLES / "escaped-wiki.txt"))
    assert [message.replace(f"{SAMPLES}/", "") for message in caplog.messages] == [
        f"Read 2 files in {folder} as a table: 24 rows, 24 minimal pairs; good = sent_ok, bad = sent_odd; "
        "not read: id, kind.",
        "Read entities-with-ids.tsv as a word a line: 12 sentences; sentence = column 1, words = column 2, "
        "bio = column 3.",
        "Read escaped-wiki.txt as WikiExtractor's output: 1 document.",
    ]


@pytest.mark.parametrize(
    ("arguments", "said", "shown"),
    [
        ("pairs-flagged.txt", "as CLAMS: 48 rows, 24 minimal pairs", "bad  the baker are tired"),
        ("pairs-by-form.tab", "12 rows, 6 minimal pairs", "bad  The bakers near the door is waiting ."),
        ("pairs-alternating.txt --pairs bad-first", "12 pairs", "good  the baker is tired ."),
        ("pairs-own-names.csv", "not read: id, sent_ok, sent_odd, kind", "sent_ok  The bakers are tired."),
        ("pairs-own-names.csv --column good=2 --column bad=3", "good = sent_ok", "good  The bakers are tired."),
        ("pairs-own-names.csv --column text=sent_odd", "12 texts", "text  The bakers is tired."),
        ("regions.csv", "as SyntaxGym: 24 rows, 6 sentences", "The | baker | is | tired"),
        ("regions.csv --as pairs", "3 minimal pairs", "bad  The baker are tired"),
        ("entities-with-ids.csv", "36 rows, 12 sentences", "bio  O O B-LOC"),
        ("words.txt", "tags = words.labels.txt", "tags  other other name"),
        ("columns-reordered.conllup", "CoNLL-U Plus", "upos  NOUN VERB"),
        ("unlabelled-rows.csv --unlabelled -1", "18 rows, 12 examples", "label  1"),
        ("question-passage.jsonl", "text = question, pair = passage", "pair  The baker opened"),
        ("several-labels.jsonl", "label = labels", "label  joy | grief"),
        ("cause-or-effect.jsonl", "as COPA", "It had started to rain. | The lamp was on."),
        ("senses.jsonl", "2 sense pairs", "positions  1 4"),
    ],
)
def test_data_show_prints_the_account_and_the_first_records(cli, monkeypatch, arguments, said, shown):
    monkeypatch.chdir(SAMPLES)
    finished = cli("data", "show", *arguments.split())
    account, _, records = finished.out.partition("\n")
    assert finished.status == 0 and said in account and shown in records, finished.err
