"""Our model against transformers, on the same folders."""

from itertools import product

import pytest
import torch

from bertology.model.errors import collect_notices
from bertology.workbench import Workbench
from support.models import ALL_FAMILIES, ENCODERS, auto_class, load_oracle, write_model

INPUTS = [
    ("The cat sat on the mat.", None),
    ("The keys to the old wooden cabinet aren't here, 2 said.", "Who sleeps?"),
    ("a", None),
]


def their_logits(outputs, head):
    if head == "span":
        return torch.stack([outputs.start_logits, outputs.end_logits], -1)
    return outputs.prediction_logits if "prediction_logits" in outputs else outputs.logits


def assert_parity(wb, source, head, tolerance, *, relative=False, cases=INPUTS):
    model, tokenizer = load_oracle(source, head)
    output = wb.config.task or (*wb.config.outputs, None)[0]

    def close(ours, theirs):
        """The families whose streams are not normalised have values in the thousands."""
        scale = max(1, theirs.abs().max().item()) if relative else 1
        torch.testing.assert_close(ours, theirs, atol=tolerance * scale, rtol=0)

    batch = wb.tokenizer.batch([wb.encode(*texts) for texts in cases])
    batched = wb.model(batch)
    for row, texts in enumerate(cases):
        inputs = tokenizer(*texts, return_tensors="pt")
        with torch.no_grad():
            theirs = model(**inputs, output_hidden_states=True, output_attentions=True)
        trace = wb.run(*texts)
        length = len(trace.tokens)
        assert list(trace.alignment.ids) == inputs.input_ids[0].tolist()
        for ours, expected in zip(trace.hidden, torch.cat(theirs.hidden_states), strict=True):
            close(ours, expected)
        close(trace.attention, torch.cat(theirs.attentions))
        close(batched[row, :length], theirs.hidden_states[-1][0])
        if head == "encoder":
            if "pooler_output" in theirs:
                close(trace["pooled"], theirs.pooler_output[0])
            continue
        close(trace.logits, their_logits(theirs, head)[0])
        padded = wb.model.predict(batch, output)[row]
        padded = padded[:, 0] if output == "replaced" else padded
        close(padded if output == "sequence" else padded[:length], their_logits(theirs, head)[0])
        for name in {"seq_relationship_logits", "sop_logits"} & set(theirs):
            close(trace.outputs["next_sentence"], theirs[name][0])
    if wb.config.labels:
        assert list(wb.config.labels) == [model.config.id2label[n] for n in range(model.config.num_labels)]


def assert_parity_as_loaded_and_as_saved(folder, head, tmp_path):
    with collect_notices() as notices:
        wb = Workbench.load(folder, device="cpu")
        saved = wb.save(tmp_path / "saved")
        assert Workbench.load(saved).checkpoint.fingerprint() == wb.checkpoint.fingerprint()
    assert not notices
    for source in (folder, saved):
        assert_parity(wb, source, head, 1e-5, relative=wb.config.pre_norm)
    _, report = auto_class(wb.config.family, head).from_pretrained(saved, output_loading_info=True)
    assert not any(report.values())
    assert wb.config.parameters == sum(w.numel() for name, w in wb.model.named_parameters() if name[:6] != "heads.")


TINY = [
    *product(ALL_FAMILIES, ["pretraining", "sequence", "number", "token", "encoder"]),
    *product(ENCODERS, ["span"]),
    ("electra", "replaced"),
]


@pytest.mark.parametrize(("family", "head"), TINY)
def test_tiny_models_agree_as_loaded_and_as_saved(tiny_folder, tmp_path, family, head):
    assert_parity_as_loaded_and_as_saved(tiny_folder(family, head), head, tmp_path)


BIASED = dict.fromkeys(["attention_bias", "mlp_bias", "norm_bias", "classifier_bias"], True)


@pytest.mark.parametrize(
    ("family", "head", "changes"),
    [
        ("modernbert", "pretraining", {**BIASED, "decoder_bias": False, "classifier_activation": "silu"}),
        ("modernbert", "pretraining", {"attention_bias": True, "tie_word_embeddings": False, "local_attention": 3}),
        ("modernbert", "sequence", {"classifier_pooling": "cls", "mlp_bias": True, "hidden_activation": "relu"}),
        ("modernbert", "token", {"global_rope_theta": 50, "local_rope_theta": 7, "global_attn_every_n_layers": 3}),
        ("albert", "pretraining", {"num_hidden_layers": 4, "num_hidden_groups": 2, "tie_word_embeddings": False}),
        ("albert", "masked_word", {"embedding_size": 32}),
        ("electra", "pretraining", {"embedding_size": 32, "hidden_act": "relu"}),
        ("electra", "replaced", {"hidden_act": "relu"}),
        ("mpnet", "pretraining", {"hidden_act": "relu"}),
        ("gpt2", "pretraining", {"scale_attn_by_inverse_layer_idx": True, "reorder_and_upcast_attn": True}),
        ("gpt2", "pretraining", {"tie_word_embeddings": False, "n_inner": 40}),
    ],
)
def test_a_familys_own_settings_are_obeyed(tmp_path, family, head, changes):
    assert_parity_as_loaded_and_as_saved(write_model(tmp_path / "model", family, head, **changes), head, tmp_path)


def test_mpnet_agrees_at_every_distance(tmp_path):
    folder = write_model(tmp_path, "mpnet", "pretraining", max_position_embeddings=202)
    assert_parity(Workbench.load(folder), folder, "pretraining", 1e-5, cases=[("the cat sat on a mat " * 30, None)])


@pytest.mark.parametrize("family", ENCODERS)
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


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("answerdotai/ModernBERT-base", "masked_word"),
        ("albert/albert-base-v2", "masked_word"),
        ("sentence-transformers/all-mpnet-base-v2", "encoder"),
        ("openai-community/gpt2", "next_word"),
    ],
)
def test_published_models_of_the_other_families_agree(hub, name, head):
    long = " ".join(f"The {number} naïve keys to Zoë's cabinet weren't there." for number in range(14))
    assert len(hub(name).encode(long)) > 150  # ModernBERT's local layers see 64 tokens to either side
    assert_parity(hub(name), name, head, 1e-4, relative=True, cases=[*INPUTS, (long, None)])
