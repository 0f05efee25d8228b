"""Public data and Hub models, beside transformers."""

import re
import string
from collections import Counter
from statistics import fmean

import numpy as np
import pytest
import torch

from bertology.model import BertologyError
from bertology.model.records import Example
from bertology.workbench.analyses.tasks import evaluate, predict_one
from bertology.workbench.data import hold_out, read_bio, read_glue, read_squad
from bertology.workbench.training.finetuning import finetune
from support.models import load_oracle

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.errors.BertologyWarning")

TINY = "google/bert_uncased_L-2_H-128_A-2"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
SEEDS = (0, 1, 2)


def train_with_transformers(model, tokenizer, features, *, epochs, learning_rate, seed):
    """Our default recipe, as one writes it with transformers."""
    import transformers

    collate = (
        transformers.DataCollatorForTokenClassification
        if isinstance(features[0]["labels"], list)
        else transformers.DataCollatorWithPadding
    )(tokenizer)
    loader = torch.utils.data.DataLoader(
        features, 32, shuffle=True, collate_fn=collate, generator=torch.Generator().manual_seed(seed)
    )
    groups = [
        {"params": [weight for weight in model.parameters() if weight.dim() > 1], "weight_decay": 0.01},
        {"params": [weight for weight in model.parameters() if weight.dim() == 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, learning_rate, fused=True)
    steps = epochs * len(loader)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, round(0.1 * steps), steps)
    model.train()
    for _ in range(epochs):
        for batch in loader:
            model(**batch).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    model.eval()

    @torch.no_grad()
    def predictions(held):
        batches = (collate(held[start : start + 32]) for start in range(0, len(held), 32))
        return [row for batch in batches for row in model(**batch).logits.argmax(-1).tolist()]

    return predictions


def entities(sentences):
    """By a pattern over the joined tags, as the CoNLL script counts them."""
    found = set()
    for number, tags in enumerate(sentences):
        line = "".join(f"{tag} " for tag in tags)
        for match in re.finditer(r"(?<!\S)[BI]-(\S+) (?:I-\1 )*", line):
            found.add((number, line[: match.start()].count(" "), match[0].count(" "), match[1]))
    return found


def entity_f1(gold, predicted):
    gold, predicted = entities(gold), entities(predicted)
    return 2 * len(gold & predicted) / (len(gold) + len(predicted))


@pytest.mark.acceptance
def test_qnli_is_level_with_transformers(hub, public, tmp_path):
    import transformers

    path, recipe = public("qnli/dev.tsv"), {"epochs": 2, "learning_rate": 1.8e-4}
    tokenizer = transformers.AutoTokenizer.from_pretrained(TINY)
    ours, theirs = [], []
    for seed in SEEDS:
        run = finetune(
            hub(TINY), task="qnli", train=path, out=tmp_path / str(seed), max_length=128, seed=seed, **recipe
        )
        ours.append(run.metrics["accuracy"])
        train, dev = (
            [
                {**tokenizer(e.text, e.pair, truncation=True, max_length=128), "labels": int(e.label != "entailment")}
                for e in part
            ]
            for part in hold_out(read_glue(path, "qnli"), seed=seed)
        )
        torch.manual_seed(seed)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(TINY)
        predicted = train_with_transformers(model, tokenizer, train, seed=seed, **recipe)(dev)
        theirs.append(fmean(guess == row["labels"] for guess, row in zip(predicted, dev, strict=True)))
        print(f"QNLI accuracy, seed {seed}: {ours[-1]:.4f}, with transformers {theirs[-1]:.4f}", flush=True)
    assert fmean(theirs) > 0.6
    assert fmean(ours) == pytest.approx(fmean(theirs), abs=0.03)


@pytest.mark.acceptance
def test_wnut_is_level_with_transformers(hub, public, tmp_path):
    import transformers

    paths = public("wnut17/wnut17train.conll"), public("wnut17/emerging.dev.conll")
    recipe = {"epochs": 3, "learning_rate": 1e-3}
    train, dev = map(read_bio, paths)
    labels = sorted({tag for sentence in train for tag in sentence.labels("bio")})
    tokenizer = transformers.AutoTokenizer.from_pretrained(TINY)

    def feature(sentence):
        words = [word if tokenizer.tokenize(word) else "[UNK]" for word in sentence.words]
        encoding = tokenizer(words, is_split_into_words=True)
        targets = [-100] * len(encoding["input_ids"])
        for word, tag in enumerate(sentence.labels("bio")):
            targets[encoding.word_to_tokens(word).start] = labels.index(tag)
        return {**encoding, "labels": targets}

    features, held = list(map(feature, train)), list(map(feature, dev))
    ours, theirs = [], []
    for seed in SEEDS:
        run = finetune(
            hub(TINY), task="ner", train=paths[0], dev=paths[1], out=tmp_path / str(seed), seed=seed, **recipe
        )
        ours.append(run.metrics["f1"])
        torch.manual_seed(seed)
        model = transformers.AutoModelForTokenClassification.from_pretrained(TINY, num_labels=len(labels))
        predicted = train_with_transformers(model, tokenizer, features, seed=seed, **recipe)(held)
        tags = [
            [labels[row[at]] for at, target in enumerate(given["labels"]) if target != -100]
            for row, given in zip(predicted, held, strict=True)
        ]
        theirs.append(entity_f1([sentence.labels("bio") for sentence in dev], tags))
        print(f"WNUT-17 F1, seed {seed}: {ours[-1]:.4f}, with transformers {theirs[-1]:.4f}", flush=True)
    assert fmean(theirs) > 0.2
    assert fmean(ours) == pytest.approx(fmean(theirs), abs=0.03)


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("task", "name", "epochs"),
    [("squad", "xquad/xquad.en.json", 2), ("squad", "squad-v2/dev-v2.0.json", 1), ("swag", "codah/full_data.tsv", 2)],
)
def test_other_public_sets_train(hub, public, tmp_path, task, name, epochs):
    run = finetune(hub(TINY), task=task, train=public(name), out=tmp_path / "out", epochs=epochs, learning_rate=5e-4)
    print(name, dict(zip(run.frame["metric"], run.frame["value"].round(4), strict=True)), flush=True)
    losses = run.history["train_loss"].dropna().to_numpy()
    assert losses[-10:].mean() < 0.97 * losses[:10].mean()
    assert 0.05 < run.evaluation.examples / (run.evaluation.examples + run.train_examples) < 0.15
    assert ("unanswerable_accuracy" in run.metrics) == ("v2" in name)


def squad_f1(prediction, truth):
    def words(text):
        text = "".join(character for character in text.lower() if character not in string.punctuation)
        return re.sub(r"\b(a|an|the)\b", " ", text).split()

    same = sum((Counter(words(prediction)) & Counter(words(truth))).values())
    if not same:
        return 0.0
    precision, recall = same / len(words(prediction)), same / len(words(truth))
    return 2 * precision * recall / (precision + recall)


@torch.no_grad()
def answer_with_transformers(model, tokenizer, question):
    windows = tokenizer(
        question.question,
        question.context,
        truncation="only_second",
        max_length=384,
        stride=128,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    best = (-np.inf, "")
    for number, (ids, offsets) in enumerate(zip(windows["input_ids"], windows["offset_mapping"], strict=True)):
        output = model(torch.tensor([ids]))
        starts, ends = output.start_logits[0].tolist(), output.end_logits[0].tolist()
        inside = [at for at, side in enumerate(windows.sequence_ids(number)) if side == 1]
        for first in inside:
            for last in range(first, min(first + 30, inside[-1] + 1)):
                if starts[first] + ends[last] > best[0]:
                    best = (starts[first] + ends[last], question.context[offsets[first][0] : offsets[last][1]])
    return best[1]


@pytest.mark.hub
@pytest.mark.data
@pytest.mark.parametrize("every", [30, pytest.param(1, marks=pytest.mark.acceptance)])
def test_xquad_f1_is_that_of_the_logits_of_transformers(hub, public, every):
    questions = read_squad(public("xquad/xquad.en.json"))
    longest = max(questions, key=lambda question: len(question.context))  # needs several windows
    questions = list(dict.fromkeys([*questions[::every], longest]))
    result = evaluate(hub(SQUAD), questions)
    model, tokenizer = load_oracle(SQUAD, "span")
    answers = [answer_with_transformers(model, tokenizer, question) for question in questions]
    f1 = fmean(max(squad_f1(text, gold.text) for gold in q.answers) for text, q in zip(answers, questions, strict=True))
    print(f"XQuAD, {len(questions)} questions: {result.metrics}, F1 from transformers {f1:.6f}", flush=True)
    assert result.predictions["prediction"].tolist() == answers
    assert result.metrics["f1"] == pytest.approx(f1, abs=1e-9)
    assert f1 > 0.7


@pytest.mark.hub
def test_a_hub_sentiment_model_meets_the_files_0_and_1(hub):
    wb = hub("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    texts = {"a wonderful , moving film": "1", "dull and badly acted": "0", "i loved it": "1"}
    result = evaluate(wb, [Example(text, label=label) for text, label in texts.items()], task="sst2")
    assert result.metrics["accuracy"] == 1
    assert "0 is NEGATIVE, 1 is POSITIVE" in result.notices[0]


@pytest.mark.hub
@pytest.mark.data
def test_a_hub_tagger_needs_its_types_named_for_wnut(hub, public):
    wb, sentences = hub("dslim/bert-base-NER"), read_bio(public("wnut17/emerging.dev.conll"))[:80]
    with pytest.raises(BertologyError, match=r"emerging.dev.conll:\d+: the model knows none of the data's labels"):
        evaluate(wb, sentences)
    result = evaluate(wb, sentences, label_map={"PER": "person", "LOC": "location", "ORG": "group", "MISC": "O"})
    assert result.by_label.set_index("label").loc["person", "f1"] > 0.4
    assert any("has no label for" in notice and "product" in notice for notice in result.notices)
    tags = predict_one(wb, "Angela Merkel lives in Berlin.").frame["prediction"].tolist()
    assert tags == ["B-PER", "I-PER", "O", "O", "B-LOC", "O"]
