"""A probe reads typed text in the words of its own data."""

from dataclasses import replace

import pytest

from bertology.model import Sentence
from bertology.workbench import load_result, probe
from bertology.workbench.analyses.probing.splitting import learn_splits, split_words


def treebank(*sentences):
    """`du=de+le` is a multiword token."""
    lines = []
    for sentence in sentences:
        count = 0
        for token in sentence.split():
            written, _, joined = token.rpartition("=")
            words = joined.split("+")
            lines += [f"{count + 1}-{count + len(words)}\t{written}" + "\t_" * 8] * bool(written)
            for word in words:
                lines.append(f"{(count := count + 1)}\t{word}\t_\t{'X' if len(word) % 2 else 'NOUN'}" + "\t_" * 6)
        lines.append("")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_saved_probe_splits_as_its_treebank(tiny, tmp_path, family):
    train, test = tmp_path / "train.conllu", tmp_path / "test.conllu"
    train.write_text(treebank("I don't=do+n't go", "We cannot=can+not see Ann's=Ann+'s cat", "le chat du=de+le roi"))
    test.write_text(treebank("She does n't go"))
    wb = tiny(family)
    report = load_result(probe(wb, "upos", train=train, test=test, layers=[1], C=1).save(tmp_path / "upos.json"))
    reading = report.apply(wb, "I don't know. Du roi, John’s dog Cannot, can't.")
    assert " ".join(reading.words) == "I do n't know . De le roi , John ’s dog Can not , ca n't ."
    earlier = replace(report, splits=None)  # which has only its test sentences to go by
    assert earlier.apply(wb, "I don't know.").words == ("I", "do", "n't", "know", ".")


@pytest.mark.parametrize(
    ("data", "typed", "words"),
    [
        ("I don't know , it's late", "I don't, she shouldn't; Tom's.", "I don't , she shouldn't ; Tom's ."),
        ("I do n't know", "I do n't, don ' t", "I do n't , don ' t"),
        ("I don 't know", "I can't", "I can 't"),
        ("I know", "I don't", "I don ' t"),
        ("l' eau d' ici , quelqu'un aujourd'hui", "L'homme d'un aujourd'hui", "L' homme d' un aujourd'hui"),
        ("the U.S. e-mail ...", "U.S. e-mail... well-known", "U.S. e-mail ... well - known"),
        ("no. 5 says no cat and no dog , it 's it's it 's", "no. it's", "no . it 's"),
    ],
)
def test_the_data_decides(tiny, data, typed, words):
    splits = learn_splits([Sentence(tuple(data.split()))])
    assert split_words(tiny().tokenizer.encode(typed), splits) == words.split()
