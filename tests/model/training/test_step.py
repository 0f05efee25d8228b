import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from bertology.model.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from bertology.model.training.batches import IGNORED, Sampler
from bertology.model.training.evaluation import evaluate
from bertology.model.training.optimiser import Optimiser, orthogonalise
from bertology.model.training.recipe import RECIPES
from bertology.model.training.step import Stepper
from bertology.model.training.weights import initial_model

RECIPE = replace(
    RECIPES["original"],
    size="2L/32H/2A",
    lengths=(24,),
    length_shares=(1,),
    dropout=0,
    learning_rate=3e-3,
    accumulate=1,
)


@pytest.fixture
def batches(store, tokenizer):
    sampler, random = Sampler(store.training, tokenizer), np.random.default_rng(0)
    return [sampler.draw(random, rows=7, length=24, rate=0.15, pairs=True) for _ in range(4)]


def oracle_inputs(batch):
    labels = torch.full_like(batch.inputs.ids, IGNORED).scatter(1, batch.positions, batch.targets)
    return {"input_ids": batch.inputs.ids, "token_type_ids": batch.inputs.segments, "labels": labels}


@pytest.mark.parametrize("accumulate", [1, 3])
def test_steps_match_transformers_in_a_plain_loop(store, tokenizer, batches, tmp_path, accumulate):
    from transformers import BertForPreTraining

    model = initial_model(RECIPE, tokenizer, store)
    theirs = BertForPreTraining.from_pretrained(save_checkpoint(Checkpoint(model, tokenizer), tmp_path / "start"))
    groups = [
        {"params": [weight for weight in theirs.parameters() if weight.dim() > 1], "weight_decay": 0.01},
        {"params": [weight for weight in theirs.parameters() if weight.dim() == 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, 3e-3, eps=1e-6)
    stepper = Stepper(model, replace(RECIPE, accumulate=accumulate))
    for batch in batches:
        loss = theirs(**oracle_inputs(batch), next_sentence_label=batch.is_random).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        ours = stepper(batch)
        assert ours.masked_word + ours.next_sentence == pytest.approx(loss.item(), abs=1e-4)
        assert ours.gradient_norm == pytest.approx(norm.item(), rel=1e-3) and norm > 1
    theirs.save_pretrained(tmp_path / "start")
    torch.testing.assert_close(
        model.state_dict(), load_checkpoint(tmp_path / "start", device="cpu").model.state_dict(), atol=2e-4, rtol=0
    )


def test_held_out_metrics_match_transformers(store, tokenizer, batches, tmp_path):
    from transformers import BertForPreTraining

    stepper = Stepper(initial_model(RECIPE, tokenizer, store), RECIPE)
    for batch in batches:
        stepper(batch)
    theirs = BertForPreTraining.from_pretrained(save_checkpoint(Checkpoint(stepper.model, tokenizer), tmp_path / "m"))
    batch = Sampler(store.held_out, tokenizer).draw(np.random.default_rng(0), rows=50, length=24, rate=0.15, pairs=True)
    inputs = oracle_inputs(batch)
    labels = inputs.pop("labels")
    output = theirs(**inputs)
    scores, truth = output.prediction_logits[labels != IGNORED], labels[labels != IGNORED]
    metrics = evaluate(stepper.model, tokenizer, store, replace(RECIPE, mask_rate=0.5), tokens=50 * 24)
    assert metrics == pytest.approx(
        {
            "mlm_loss": torch.nn.functional.cross_entropy(scores, truth).item(),
            "mlm_accuracy": (scores.argmax(1) == truth).float().mean().item(),
            "nsp_accuracy": (output.seq_relationship_logits.argmax(1) == batch.is_random).float().mean().item(),
            "frequency_loss": -np.log((store.counts[truth] + 1) / (store.counts + 1).sum()).mean(),
        },
        abs=1e-4,
    )


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("pairs", [False, True])
def test_a_batch_with_no_token_picked_has_a_finite_loss(store, tokenizer, pairs, precision):
    batch = Sampler(store.training, tokenizer).draw(np.random.default_rng(0), rows=2, length=8, rate=1e-9, pairs=pairs)
    assert (batch.targets == IGNORED).all()
    stepper = Stepper(initial_model(RECIPE, tokenizer, store), replace(RECIPE, muon_rate=0.01, precision=precision))
    losses = stepper(batch)
    assert losses.masked_word == 0 and all(map(math.isfinite, losses))
    assert all(weight.isfinite().all() for weight in stepper.model.parameters())


def test_mixed_precision_follows_float32_and_keeps_float32_weights(store, tokenizer, batches):
    full, mixed = (
        Stepper(initial_model(RECIPE, tokenizer, store), replace(RECIPE, precision=precision))
        for precision in ("float32", "bfloat16")
    )
    for batch in batches:
        expected, found = full(batch), mixed(batch)
        assert found != expected and found == pytest.approx(expected, rel=0.03)
    assert mixed.model.dtype == torch.float32


def test_a_gradient_that_is_not_finite_changes_no_weight():
    layer = torch.nn.Linear(2, 2)
    before = layer.weight.detach().clone()
    layer(torch.tensor([1.0, math.inf])).sum().backward()
    assert not math.isfinite(Optimiser(layer, learning_rate=0.1).step())
    assert torch.equal(layer.weight, before)


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_matches_torchs_and_points_along_the_polar_factor(shape):
    generator = torch.Generator().manual_seed(0)
    ours = torch.nn.ModuleDict({"blocks": torch.nn.Linear(shape[1], shape[0])})
    theirs = torch.nn.Parameter(ours["blocks"].weight.detach().clone())
    optimiser = Optimiser(ours, learning_rate=1e-3, muon_rate=0.1, weight_decay=0.5, clip=0)
    oracle = torch.optim.Muon([theirs], 0.1, weight_decay=0.5, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        gradient = torch.randn(shape, generator=generator)
        ours["blocks"].weight.grad, theirs.grad = gradient.clone(), gradient.clone()
        optimiser.step()
        oracle.step()
    torch.testing.assert_close(ours["blocks"].weight, theirs, atol=4e-3, rtol=0)  # theirs rounds to bfloat16
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    assert torch.cosine_similarity(orthogonalise(gradient).flatten(), (left @ right).flatten(), dim=0) > 0.97
