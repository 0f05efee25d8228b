import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from bertology.model import BertologyError
from bertology.model.training.recipe import RECIPES
from bertology.model.training.schedule import mask_rate, rate_factor, row_length

FAST = RECIPES["fast"]


@pytest.mark.parametrize("name", ["fast", "original", "further"])
def test_the_general_recipes_train_next_sentence_and_end_at_128_tokens_or_more(name):
    recipe = RECIPES[name]
    assert recipe.next_sentence and recipe.mask_rate == 0.15 and recipe.vocab_size == 30_000
    assert {row_length(recipe, step, 1.0, np.random.default_rng(0)) for step in range(40)} == {recipe.max_length}
    assert recipe.max_length >= 128


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mask_rat": 0.2}, "Unknown setting 'mask_rat'. Nearest: mask_rate"),
        ({"mask_rate": 15}, "mask_rate must be between 0 and 1"),
        ({"steps": 2.5}, "steps must be a whole number"),
        ({"steps": True}, "steps must be a whole number"),
        ({"minutes": float("nan")}, "minutes must be a number"),
        ({"cased": "no"}, "cased must be true or false"),
        ({"steps": 5, "minutes": 1}, "one budget, not steps and minutes"),
        ({"tokens": 100}, "less than one step"),
        ({"lengths": [64, 16]}, "lengths must grow"),
        ({"lengths": []}, "lengths must grow"),
        ({"lengths": [16, 64], "length_shares": [1]}, "2 lengths and 1 length_shares"),
        ({"batch_tokens": 64}, "holds no row of 128"),
        ({"size": "huge"}, "Unknown size"),
        ({"causal": True, "next_sentence": True}, "left-to-right model cannot train next sentence"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(settings, message):
    with pytest.raises(BertologyError, match=message):
        FAST.changed(settings)


def test_settings_are_taken_as_files_and_sweeps_give_them():
    recipe = FAST.changed({"minutes": 2}).changed({"tokens": 15e6, "lengths": 64, "seed": np.int64(3)})
    assert (recipe.minutes, recipe.tokens, recipe.lengths, recipe.seed) == (None, 15_000_000, (64,), 3)
    assert type(recipe.tokens) is type(recipe.seed) is int


def test_each_length_gets_its_share_of_the_steps():
    def lengths(**settings):
        recipe = FAST.changed({"lengths": [8, 16, 64], "length_shares": [1, 1, 2], **settings})
        return [row_length(recipe, step, (step + 1) / 400, np.random.default_rng(step)) for step in range(400)]

    assert lengths(long_every=0, short_every=0) == [8] * 100 + [16] * 100 + [64] * 200
    mixed = lengths(long_every=10, short_every=10)
    assert mixed[0] == 64 and Counter(mixed[:200]) == {8: 90, 16: 90, 64: 20}
    assert mixed[200:].count(64) == 181 and set(mixed[200:]) == {8, 16, 32, 64}


def test_the_rates_follow_their_schedules():
    assert [rate_factor(at, warmup=0.1, decay=0.5) for at in (0.05, 0.3, 0.75, 1)] == pytest.approx([0.5, 1, 0.5, 0])
    assert rate_factor(0.5, warmup=0, decay=0) == 1
    falling = FAST.changed({"first_mask_rate": 0.35})
    assert [mask_rate(falling, at) for at in (0, 0.25, 0.5, 1)] == pytest.approx([0.35, 0.25, 0.15, 0.15])
    assert mask_rate(FAST.changed({"mask_rate": 0.2}), 0) == 0.2


def test_the_manual_gives_the_settings_of_the_grammar_recipe():
    page = (Path(__file__).parents[3] / "docs/pretraining.md").read_text(encoding="utf-8")
    block = page.partition("### The `grammar` recipe")[2].partition("```toml")[2].partition("```")[0]
    assert FAST.changed(tomllib.loads(block)) == RECIPES["grammar"]
