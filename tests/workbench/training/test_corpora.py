"""What is made of a corpus before training: its documents, and the entries in the workspace's cache."""

import json
import os
import shutil

import pytest
from safetensors.torch import load_file

from bertology.model import BertologyError
from bertology.model.records import Document
from bertology.model.training import loop
from bertology.model.training.corpora import prepared_corpora
from bertology.model.training.corpus import survey
from bertology.workbench import Workbench, pretrain, read_run
from bertology.workbench.workspace import corpora_folder

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")


def same_weights(*folders):
    first, second = (load_file(folder / "model.safetensors") for folder in folders)
    return all(first[name].equal(second[name]) for name in first)


def stores():
    return set(corpora_folder().glob("tokens-*"))


@pytest.fixture
def at_step(monkeypatch):
    """`at_step(5, act)` calls `act` once, in the middle of a run."""

    def arrange(step, act):
        pending, take_step = [act], loop.Trainer._step

        def step_and_act(self):
            if self.position.step == step and pending:
                pending.pop()()
            take_step(self)

        monkeypatch.setattr(loop.Trainer, "_step", step_and_act)

    return arrange


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("between", ["\n", " "])
def test_sentences_without_blank_lines_train_with_next_sentence_and_resume(
    corpus, settings, tmp_path, at_step, between
):
    (path := tmp_path / "lines.txt").write_text(between.join(filter(None, corpus.read_text().splitlines())))
    result = pretrain(path, out=tmp_path / "whole", **settings)
    assert "nsp_accuracy" in result.metrics and any("sentences count as one" in notice for notice in result.notices)

    at_step(9, interrupt)
    with pytest.raises(KeyboardInterrupt):
        pretrain(path, out=tmp_path / "run", **settings)
    pretrain(path, out=tmp_path / "run", resume=True)
    assert same_weights(tmp_path / "whole", tmp_path / "run")


@pytest.mark.parametrize("layout", ["wiki.txt", "wiki.jsonl", "ends.txt"])
def test_a_run_of_the_first_release_reads_its_corpus_as_it_did_then(corpus, settings, tmp_path, at_step, layout):
    texts = [f"{text} &amp; <eos>" for text in corpus.read_text().splitlines() if text]
    form = {
        "wiki.txt": '<doc id="1" title="T">\n{}\n</doc>'.format,
        "wiki.jsonl": lambda text: json.dumps({"id": 1, "revid": 1, "url": "", "title": "T", "text": text}),
        "ends.txt": "{}\n".format,
    }[layout]
    (path := tmp_path / layout).write_text("\n".join(map(form, texts)))
    at_step(1, interrupt)
    with pytest.raises(KeyboardInterrupt):  # texts in a list are taken as they are
        pretrain(texts, out=(out := tmp_path / "run"), **{**settings, "steps": 2})
    with pytest.raises(BertologyError, match="another corpus"):
        pretrain(path, out=out, resume=True)
    record = json.loads((out / "run.json").read_text())
    del record["verbatim"]
    (out / "run.json").write_text(json.dumps(record))
    for _ in range(2):
        assert pretrain(path, out=out, resume=True).finished


@pytest.mark.parametrize(("files", "lines", "held"), [(1, 8, 4), (1, 10_000, 200), (5, 2000, 200)])
def test_passages_keep_every_sentence_in_order_and_hold_out_the_share(files, lines, held):
    documents = [Document(tuple(f"Line {line} of {file}." for line in range(lines))) for file in range(files)]
    passages = list(survey(lambda: documents, held_out=0.02).read(lambda: documents, ""))
    assert [line for one, _ in passages for line in one.lines] == [line for one in documents for line in one.lines]
    assert sum(len(one.lines) for one, is_held in passages if is_held) == held


def test_a_split_that_holds_out_much_of_the_text_says_so(train, settings, tmp_path):
    texts = [f"The {animal} sleeps.\nThe {animal} sleeps." for animal in ("cat", "dog", "owl", "bee")]
    notices = pretrain(texts, out=tmp_path / "few", **{**settings, "steps": 1}).notices
    assert any(notice.startswith("50% of the text is held out") for notice in notices)
    assert not any("is held out" in notice for notice in train(tmp_path / "many", steps=1).notices)


def test_a_long_corpus_is_said_to_be_read_once_and_whole(tmp_path, caplog):
    (path := tmp_path / "long.txt").write_text("".join(f"{'The cat sleeps. ' * 700}{n}\n\n" for n in range(100)))
    with caplog.at_level("INFO", "bertology"):
        pretrain(path, out=tmp_path / "run", size="1L/32H/2A", steps=1, batch_tokens=256, evaluation_tokens=256)
    assert caplog.messages == [f"Read {path} as lines of text: 100 documents."]


def test_a_vocabulary_that_does_not_know_the_text_is_reported_with_the_share(settings, tmp_path):
    texts = [f"the cat sleeps {rune}\nthe cat sleeps {rune}" for rune in "ᚠᚢᚦᚨᚱᚲᚷᚹ"]
    notices = pretrain(texts, out=tmp_path / "run", **{**settings, "steps": 1}).notices
    assert any(notice.startswith("25% of the pieces of the training text are unknown") for notice in notices)


@pytest.mark.parametrize(("words", "apart"), [("कुल कल", True), ("ป่า ปา", True), ("café cafe", False)])
def test_the_default_vocabulary_keeps_marks_that_are_letters(settings, tmp_path, words, apart):
    texts = [f"{words} {number}\n{words}" for number in range(8)]
    result = pretrain(texts, out=tmp_path / "run", **{**settings, "steps": 1, "vocab": None})
    first, second = (Workbench.load(result.folder).encode(word).ids for word in words.split())
    assert (first != second) == any("no accent is stripped" in notice for notice in result.notices) == apart


def test_every_point_of_the_held_out_curve_is_on_one_sample(whole):
    result = read_run(whole)
    floor = result.history["frequency_loss"].dropna()  # it depends on the sample and on nothing else
    assert len(floor) == 13 and floor.nunique() == 1
    assert result.metrics["frequency_loss"] != floor.iloc[0]


def test_an_older_log_is_drawn_without_its_point_on_the_larger_sample(stored_run):
    with (stored_run / "metrics.jsonl").open("a") as log:
        log.write('{"step": 12, "tokens": 1344, "seconds": 9, "mlm_loss": 1, "frequency_loss": 2}\n')
    curves = {series.name: series.x.tolist() for series in read_run(stored_run).describe().series}
    assert curves["Held out"] == list(range(9))


def test_the_least_recently_used_corpus_goes_first_and_vocabularies_stay(corpus, settings, tmp_path, monkeypatch):
    def prepare(word):
        before, texts = stores(), [f"{word} {text}" for text in corpus.read_text().split("\n\n")]
        pretrain(texts, out=tmp_path / "run", overwrite=True, **{**settings, "steps": 1, "vocab": None})
        return stores() - before

    cats, _ = prepare("cat"), prepare("dog")
    monkeypatch.setenv("BERTOLOGY_CACHE_GB", str(1.1 * prepared_corpora(corpora_folder()).size() / 1e9))
    for entry in corpora_folder().iterdir():
        os.utime(entry, (1, 1))
    assert not prepare("cat")
    assert prepare("owl") | cats == stores() and len(stores()) == 2
    assert len(list(corpora_folder().glob("vocabulary-*"))) == 3


def test_a_corpus_in_use_stays_and_a_run_goes_on_without_one(train, whole, cli, tmp_path, at_step):
    def clear_and_stop():
        assert "is in use" in cli("cache", "clear").out and len(stores()) == 1
        raise KeyboardInterrupt

    at_step(9, clear_and_stop)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "run")
    (entry,) = stores()
    (corpora_folder() / ".locks" / f"{entry.name}.user-killed").touch()
    assert str(corpora_folder()) in cli("cache").out
    assert "is in use" not in cli("cache", "clear").out and not stores()
    train(tmp_path / "run", resume=True)
    assert same_weights(whole, tmp_path / "run")


def test_a_workspace_that_cannot_be_written_changes_no_weight(train, whole, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("BERTOLOGY_WORKSPACE", str(corpus / "runs"))
    assert any("is not kept" in notice for notice in train(tmp_path / "run").notices)
    assert same_weights(whole, tmp_path / "run")
    with pytest.raises(BertologyError, match="Cannot write"):
        train(corpus / "run")


def test_a_run_inside_its_own_corpus_says_that_it_cannot_go_on(corpus, settings, tmp_path):
    (tmp_path / "texts").mkdir()
    shutil.copy(corpus, tmp_path / "texts")
    result = pretrain(tmp_path / "texts", out=tmp_path / "texts/run", **{**settings, "steps": 1})
    assert any("cannot be resumed" in notice for notice in result.notices)
