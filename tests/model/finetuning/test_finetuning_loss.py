"""The losses and the update against transformers, and the targets of long inputs."""

from dataclasses import replace

import pytest
import torch

from bertology.model import BertologyError
from bertology.model.bert import Bert
from bertology.model.errors import collect_notices
from bertology.model.finetuning import items, trainer
from bertology.model.finetuning.encoding import Encoder
from bertology.model.finetuning.heads import with_head
from bertology.model.records import Answer, Example, MultipleChoice, Question, Sentence
from support.models import ENCODERS, load_oracle

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")

PADDED = {"padding": True, "return_tensors": "pt"}


@pytest.mark.parametrize("family", ENCODERS)
def test_losses_are_those_of_transformers(tiny, tiny_folder, family):
    def compare(head, ours, inputs):
        loss = items.Objective(tiny(family, head).checkpoint)(ours) / sum(item.weight for item in ours)
        assert loss.item() == pytest.approx(load_oracle(tiny_folder(family, head), head)[0](**inputs).loss.item(), 1e-4)

    tokenizer = load_oracle(tiny_folder(family, "span"), "span")[1]
    encoder = Encoder(tiny(family, "span").checkpoint)
    texts, pairs = ["who sat", "we"], ["the old cat sat", "sleep"]
    batch = tokenizer(texts, pairs, **PADDED)

    examples = [Example(*row) for row in zip(texts, pairs, ("yes", "no"), strict=True)]
    ours = items.example_items(encoder, examples, ("no", "maybe", "yes"))
    compare("sequence", ours, {**batch, "labels": torch.tensor([2, 0])})

    ours = items.choice_items(encoder, [MultipleChoice("we", tuple(pairs), 1)])
    inputs = {name: value[None] for name, value in tokenizer(["we"] * 2, pairs, **PADDED).items()}
    compare("choice", ours, {**inputs, "labels": torch.tensor([1])})

    ours = items.question_items(encoder, [Question(texts[0], pairs[0], (Answer("old cat", 4),))], False)
    one = tokenizer(texts[0], pairs[0], **PADDED)
    start, end = (torch.tensor([one.char_to_token(0, at, 1)]) for at in (4, 10))
    compare("span", ours, {**one, "start_positions": start, "end_positions": end})

    sentences = [Sentence(("the", "xyz", "cat"), {"upos": ("a", "c", "_")}), Sentence(("we",), {"upos": ("b",)})]
    batch = tokenizer([sentence.text for sentence in sentences], **PADDED)
    labels = torch.full_like(batch["input_ids"], -100)
    labels[0, 1], labels[0, len(tokenizer("the")["input_ids"]) - 1], labels[1, 1] = 0, 2, 1
    compare("token", items.word_items(encoder, sentences, "upos", "abc"), {**batch, "labels": labels})


def test_training_in_parts_follows_transformers_step_for_step(tiny, tiny_folder, monkeypatch):
    monkeypatch.setattr(trainer, "_CPU_TOKENS", (12, 24))
    source, texts = tiny("bert", "sequence").checkpoint, ["the cat sat on the mat", "we", "a dog", "it is here"]
    labels = source.model.config.labels
    checkpoint = with_head(source, "sequence", labels, dropout=0.0)
    examples = [Example(text, label=labels[number % 3]) for number, text in enumerate(texts)]
    shared = {"dropout": 0.0, "freeze": None, "precision": "float32", "seed": 0}
    settings = trainer.FinetuningSettings(
        epochs=5, batch_size=4, learning_rate=2e-3, warmup=0.2, weight_decay=0.5, **shared
    )
    log = []
    encoded = items.example_items(Encoder(checkpoint), examples, labels)
    trainer.train(checkpoint, encoded, settings, evaluate=dict, log=log.append)

    model, tokenizer = load_oracle(tiny_folder("bert", "sequence"), "sequence")
    groups = [{"params": [weight], "weight_decay": 0.5 * (weight.dim() > 1)} for weight in model.parameters()]
    optimiser, losses = torch.optim.AdamW(groups), []
    for share in (0.5, 0.875, 0.625, 0.375, 0.125):
        loss = model(**tokenizer(texts, **PADDED), labels=torch.tensor([0, 1, 2, 0])).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for group in optimiser.param_groups:
            group["lr"] = 2e-3 * share
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    assert [row["train_loss"] for row in log] == pytest.approx(losses, abs=1e-4)
    assert losses[-1] < losses[0] - 0.05


@pytest.mark.parametrize(("family", "head"), [("bert", "sequence"), ("roberta", "sequence"), ("distilbert", "span")])
def test_the_dropout_asked_for_also_replaces_a_heads_own(tiny, family, head):
    source = tiny(family, head).checkpoint
    config = replace(source.model.config, dropout=0.0, attention_dropout=0.0, classifier_dropout=0.5)
    source = replace(source, model=Bert(config, weights=source.model.state_dict()))
    batch = source.tokenizer.batch([source.tokenizer.encode("the cat", "sat")])
    for dropout in (None, 0.0):
        model = with_head(source, head, config.labels, dropout=dropout).model
        assert model.train().predict(batch, head).allclose(model.eval().predict(batch, head)) == (dropout == 0)


@pytest.mark.parametrize("causal", [False, True])
def test_windows_point_at_the_answer_or_at_none(tiny, causal):
    wb = tiny("bert", "span")
    context = "the mat . " * 20 + "old wooden cabinet " + "the mat . " * 20
    question = Question("who " * 60, context, (Answer("old wooden cabinet", 200),))
    found = items.question_items(Encoder(wb.checkpoint), [question], causal)
    taught = [[wb.tokenizer.piece(i) for i in item.rows[0][item.target[0] : item.target[1] + 1, 0]] for item in found]
    assert {" ".join(pieces) for pieces in taught} == {"old wooden cabinet", "[SEP]" if causal else "[CLS]"}
    assert max(item.width for item in found) == 48


def test_an_answer_that_fits_no_window_is_not_taught_as_no_answer(tiny):
    encoder, context = Encoder(tiny("bert", "span").checkpoint), "the cat " * 40
    long = Question("who", context, (Answer(context[:-1], 0),), id="q1", source="train.json:3")
    with collect_notices() as notices:
        assert len(items.question_items(encoder, [long, Question("who", "a", ())], False)) == 1
    assert "'q1' at train.json:3" in notices[0]
    with pytest.raises(BertologyError, match="No answer lies whole"):
        items.question_items(encoder, [long], False)


def test_each_word_of_a_long_sentence_is_taught_once_with_context_on_both_sides(tiny):
    wb, words = tiny("bert", "token"), ("cat", "dog", "the") * 50
    found = items.word_items(Encoder(wb.checkpoint), [Sentence(words, {"lemma": words})], "lemma", words[:3])
    taught = [(item, at) for item in found for at, target in enumerate(item.target) if target >= 0]
    assert tuple(wb.tokenizer.piece(item.rows[0][at, 0]) for item, at in taught) == words
    assert tuple(words[item.target[at]] for item, at in taught) == words
    assert all(10 < at < item.width - 10 for item, at in taught[12:-12])
