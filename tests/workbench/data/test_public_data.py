"""The published files read with their published counts."""

import pytest

from bertology.workbench import data

pytestmark = pytest.mark.data

COUNTS = [
    (data.read_tagged, "ud-en-ewt", {"train": 12544, "dev": 2001, "test": 2077}),
    (data.read_tagged, "ud-de-gsd", {"dev": 799, "test": 977}),
    (data.read_tagged, "ud-en-pud", {"test": 1000}),
    (data.read_tagged, "ud-de-pud", {"test": 1000}),
    (data.read_tagged, "uner-en-ewt", {"dev": 2001, "test": 2077}),
    (data.read_tagged, "wnut17", {"train": 3394, "dev": 1009, "test": 1287}),
    (data.read_gap, "gap", {"train": 2000, "dev": 454, "test": 2000}),
    (data.read_wic, "wic", {"train": 5428, "dev": 638, "test": 1400}),
    (data.read_squad, "xquad", {"en": 1190, "de": 1190}),
    (data.read_examples, "qnli", {"dev": 5463}),
    (data.read_choices, "codah", {"all": 2776}),
    (data.read_minimal_pairs, "blimp", {"all": 67000, "adjunct_island": 1000}),
]


@pytest.mark.parametrize(("read", "name", "counts"), COUNTS, ids=[name for _, name, _ in COUNTS])
def test_counts(read, name, counts, public, notices):
    for files in data.data_sets()[name].parts.values():
        for file in files:
            public(f"{name}/{file}")  # skips, so that nothing is downloaded
    assert {part: len(read(f"{name}:{part}")) for part in counts} == counts
    assert not [notice for notice in notices if "pinned release" in notice]


def test_the_treebank_agrees_with_the_conllu_library(public):
    import conllu

    path = public("ud-de-gsd/de_gsd-ud-dev.conllu")
    for ours, theirs in zip(data.read_conllu(path), conllu.parse(path.read_text(encoding="utf-8")), strict=True):
        words = [word for word in theirs if isinstance(word["id"], int)]
        assert list(zip(ours.words, ours.heads, ours.labels("deprel"), ours.labels("Case"), strict=True)) == [
            (word["form"], word["head"], word["deprel"], (word["feats"] or {}).get("Case", "_")) for word in words
        ]


def test_quotation_marks_in_glue_are_text(public):
    path = public("qnli/dev.tsv")
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").rstrip("\n").split("\n")[1:]]
    marks = [(example.text + example.pair).count('"') for example in data.read_glue(path, "qnli")]
    assert marks == [(row[1] + row[2]).count('"') for row in rows] and sum(marks) > 1000


def test_wikitext_has_its_sixty_articles(public):
    assert len(list(data.read_corpus(public("wikitext-2/valid.txt")))) == 60
