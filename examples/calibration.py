"""How often a study's test rejects at 5%, on simulated models. It prints the table in docs/studies.md."""

import numpy as np

from bertology.probes.controls.bootstrap import Bootstrap, Estimate
from bertology.probes.controls.seeds import multi_bootstrap

ITEMS = 100
BOOTSTRAP = Bootstrap(np.arange(ITEMS), resamples=400)


def simulated(
    generator: np.random.Generator, seeds: int, seed_sd: float, effect: float = 0.0, paired: bool = False
) -> list[list[Estimate]]:
    """Right and wrong of two recipes. Items differ in difficulty, and in which recipe they suit."""
    difficulty, shared = generator.normal(0.7, 1, ITEMS), generator.normal(0, 0.5, (seeds, 1)) * paired
    sides = []
    for shift in (effect, 0):
        skill = shift + shared + generator.normal(0, seed_sd, (seeds, 1))
        right = difficulty + generator.normal(0, 0.5, ITEMS) + skill + generator.logistic(size=(seeds, ITEMS)) > 0
        sides.append([BOOTSTRAP.mean(row) for row in right])
    return sides


def over_items_alone(first: list[Estimate], second: list[Estimate]) -> float:
    """The usual paired bootstrap, on the mean of each side's seeds."""
    draws = np.mean([one.samples[1:] for one in first], 0) - np.mean([one.samples[1:] for one in second], 0)
    return float(2 * min((draws <= 0).mean(), (draws >= 0).mean()))


def rejected(trials: int, seeds: int, seed_sd: float, effect: float = 0.0, paired: bool = False) -> np.ndarray:
    """The shares for our test, for the paper's percentiles, and for a bootstrap over items alone."""
    generator, found = np.random.default_rng(0), []
    for _ in range(trials):
        sides = simulated(generator, seeds, seed_sd, effect, paired)
        ours, papers = (multi_bootstrap(*sides, paired=paired, percentiles=plain).p for plain in (False, True))
        found.append((ours, papers, over_items_alone(*sides)))
    return (np.array(found) < 0.05).mean(0)


if __name__ == "__main__":
    nulls = [(3, 0.5, 0, False), (5, 0.5, 0, False), (10, 0.5, 0, False), (3, 0.5, 0, True), (5, 0.5, 0, True)]
    for seeds, seed_sd, effect, paired in [
        *nulls,
        (2, 0.5, 0, True),
        (3, 0, 0, False),
        (3, 0.3, 1.2, False),
        (5, 0.3, 1.2, False),
    ]:
        shares = " | ".join(f"{share:.1%}" for share in rejected(4000, seeds, seed_sd, effect, paired))
        print(f"| {seeds}{', paired' * paired} | {seed_sd} | {effect} | {shares} |")
