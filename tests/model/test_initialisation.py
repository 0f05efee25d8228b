from dataclasses import replace

import pytest
import torch
from scipy import stats

from bertology.model import Bert, BertConfig
from bertology.model.checkpoints.settings import read_config


@pytest.mark.parametrize("spread", [0.02, 0.1])
def test_new_weights_are_normal_and_truncated_at_two_deviations(spread):
    sizes = {"vocab_size": 500, "hidden_size": 64, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = read_config({**sizes, "architectures": ["BertForPreTraining"], "initializer_range": spread}, "config.json")
    weights = {name: weight.detach() for name, weight in Bert(config).named_parameters()}
    values = torch.cat([weight.flatten() for weight in weights.values() if weight.dim() > 1]) / spread
    assert values.abs().max() <= 2
    assert stats.kstest(values, stats.truncnorm(-2, 2).cdf).pvalue > 0.01
    for name, weight in weights.items():
        assert weight.dim() > 1 or (weight == float(name.endswith("norm.weight"))).all()


def test_a_seed_settles_the_weights_and_the_fingerprint_ignores_their_spread():
    config = BertConfig.sized("1L/16H/2A", vocab_size=50)
    first, again, other = (Bert(config, seed=seed).embeddings.token for seed in (1, 1, 2))
    assert first.equal(again) and not first.equal(other)
    assert replace(config, initial_spread=0.1) == config
