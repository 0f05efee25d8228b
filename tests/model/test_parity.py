"""Our model against transformers, on the same folders."""

import pytest
import torch

from bertology.workbench import Workbench
from support.models import FAMILIES, load_oracle

INPUTS = [
    ("The cat sat on the mat.", None),
    ("The keys to the old wooden cabinet aren't here, 2 said.", "Who sleeps?"),
    ("a", None),
]


def their_logits(outputs, head):
    if head == "span":
        return torch.stack([outputs.start_logits, outputs.end_logits], -1)
    return outputs.prediction_logits if "prediction_logits" in outputs else outputs.logits


def assert_parity(wb, source, head, tolerance):
    model, tokenizer = load_oracle(source, head)
    output = wb.config.task or "masked_word"

    def close(ours, theirs):
        torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)

    batch = wb.tokenizer.batch([wb.encode(*texts) for texts in INPUTS])
    batched = wb.model(batch)
    for row, texts in enumerate(INPUTS):
        inputs = tokenizer(*texts, return_tensors="pt")
        with torch.no_grad():
            theirs = model(**inputs, output_hidden_states=True, output_attentions=True)
        trace = wb.run(*texts)
        length = len(trace.tokens)
        assert list(trace.alignment.ids) == inputs.input_ids[0].tolist()
        close(trace.hidden, torch.cat(theirs.hidden_states))
        close(trace.attention, torch.cat(theirs.attentions))
        close(batched[row, :length], theirs.hidden_states[-1][0])
        if head == "encoder":
            if "pooler_output" in theirs:
                close(trace["pooled"], theirs.pooler_output[0])
            continue
        close(trace.logits, their_logits(theirs, head)[0])
        padded = wb.model.predict(batch, output)[row]
        close(padded if output == "sequence" else padded[:length], their_logits(theirs, head)[0])
        if "seq_relationship_logits" in theirs:
            close(trace.outputs["next_sentence"], theirs.seq_relationship_logits[0])
    if wb.config.labels:
        assert list(wb.config.labels) == [model.config.id2label[n] for n in range(model.config.num_labels)]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("head", ["pretraining", "sequence", "number", "token", "span", "encoder"])
def test_tiny_models_agree_as_loaded_and_as_saved(tiny, tiny_folder, tmp_path, family, head):
    wb = tiny(family, head)
    assert_parity(wb, tiny_folder(family, head), head, 1e-5)
    saved = wb.save(tmp_path / "saved")
    assert_parity(wb, saved, head, 1e-5)
    assert Workbench.load(saved).checkpoint.fingerprint() == wb.checkpoint.fingerprint()


@pytest.mark.parametrize("family", FAMILIES)
def test_multiple_choice_agrees(tiny, tiny_folder, family):
    model, tokenizer = load_oracle(tiny_folder(family, "choice"), "choice")
    endings = ["sat on the mat", "sleeps"]
    inputs = tokenizer(["the cat"] * 2, endings, padding=True, return_tensors="pt")
    theirs = model(**{name: value[None] for name, value in inputs.items()}).logits[0]
    ours = torch.cat([tiny(family, "choice").run("the cat", ending).logits for ending in endings])
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("google/bert_uncased_L-2_H-128_A-2", "pretraining"),
        ("google-bert/bert-base-multilingual-cased", "pretraining"),
        ("FacebookAI/roberta-base", "masked_word"),
        pytest.param("FacebookAI/xlm-roberta-base", "masked_word", marks=pytest.mark.acceptance),
        ("dslim/bert-base-NER", "token"),
        ("sentence-transformers/all-MiniLM-L6-v2", "encoder"),
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "sequence"),
        ("distilbert/distilbert-base-cased-distilled-squad", "span"),
        ("google-bert/bert-base-uncased", "pretraining"),
    ],
)
def test_published_models_agree(hub, name, head):
    assert_parity(hub(name), name, head, 1e-3)
