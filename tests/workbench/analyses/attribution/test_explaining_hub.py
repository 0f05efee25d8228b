"""Published models against Captum and hook loops on transformers."""

from dataclasses import replace

import pytest
from captum.attr import IntegratedGradients

from bertology.workbench.analyses.attribution import attribute
from bertology.workbench.analyses.interventions import ablate_heads, intervene, patch_activations
from support.explaining import LONG_KEYS, QUESTIONS, VERBS, Oracle, assert_close

pytestmark = pytest.mark.hub

BERT, ROBERTA = "google-bert/bert-base-uncased", "FacebookAI/roberta-base"
KEYS = "The keys to the cabinet [MASK] here"


def oracle_of(name, text):
    return Oracle(name, replace(QUESTIONS["words"], text=text))


@pytest.mark.filterwarnings("ignore:With .* steps the completeness error")
@pytest.mark.parametrize(("name", "text", "steps"), [(BERT, LONG_KEYS, 50), (ROBERTA, KEYS, 12)])
def test_integrated_gradients_match_captum(hub, name, text, steps):
    why = attribute(hub(name), text, **VERBS, steps=steps)
    oracle = oracle_of(name, text)
    expected = IntegratedGradients(oracle.from_embeddings).attribute(*oracle.embedded(), n_steps=steps)[0].sum(-1)
    assert_close(why.scores, expected)
    assert why.output == pytest.approx(oracle.number(), abs=1e-3)
    if name == BERT:
        assert why.output == pytest.approx(5.759, abs=2e-3)
        assert why.scores[why.tokens.index("keys")] == pytest.approx(1.55, abs=0.01)
        assert why.completeness_error < 0.005


def test_roberta_compares_the_pieces_with_a_leading_space(hub):
    wb = hub(ROBERTA)
    logits, piece = wb.run(KEYS).logits[6], wb.tokenizer.backend.token_to_id
    found = intervene(wb, KEYS, **VERBS).intact
    assert found == pytest.approx((logits[piece("Ġare")] - logits[piece("Ġis")]).item(), abs=1e-3)
    assert found > 2 * (logits[piece("are")] - logits[piece("is")]) > 0


def test_sweep_and_patching_cells_match_hook_loops(hub):
    wb, oracle, key = hub(BERT), oracle_of(BERT, KEYS), KEYS.replace("keys", "key")
    heads = [(layer, (5 * layer + 3) % 12) for layer in range(12)]
    intact, corrupted = oracle.number(), oracle.number(key)
    effects = ablate_heads(wb, KEYS, **VERBS).effects
    assert_close(
        [effects[at] for at in heads], [oracle.number(handles=[oracle.set_head(*at)]) - intact for at in heads]
    )

    states, _ = oracle.activations()
    cells = [(0, 2), (4, 2), (8, 2), (8, 6), (10, 5), (11, 6), (12, 6)]
    effects = patch_activations(wb, KEYS, key, **VERBS).effects
    expected = [oracle.number(key, [oracle.set_state(layer, at, states[layer])]) - corrupted for layer, at in cells]
    assert_close([effects[cell] for cell in cells], expected)


@pytest.mark.acceptance
def test_all_144_heads_match_a_hook_loop(hub):
    wb, oracle, key = hub(BERT), oracle_of(BERT, LONG_KEYS), LONG_KEYS.replace("keys", "key")
    assert_close(ablate_heads(wb, LONG_KEYS, **VERBS).effects, oracle.sweep())
    _, heads = oracle.activations()
    corrupted = oracle.number(key)
    cells = [(layer, head) for layer in range(7, 12) for head in (2, 8)]
    effects = patch_activations(wb, LONG_KEYS, key, **VERBS, by="head").effects
    expected = [oracle.number(key, [oracle.set_head(layer, head, heads[layer])]) - corrupted for layer, head in cells]
    assert_close([effects[cell] for cell in cells], expected)
