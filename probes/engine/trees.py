"""Structural probes at each site, beside the tree that links neighbours."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from bertology.model.errors import BertologyError, notify
from bertology.model.progress import track
from bertology.probes.controls import Bootstrap, Estimate
from bertology.probes.controls.intervals import SHARE, SIGNED
from bertology.probes.copies import keys_of
from bertology.probes.engine.probing import Finding, Findings, Probing
from bertology.probes.splits import first_copies
from bertology.probes.structural import Trees, fit_structural, score_neighbours, score_structural


def probe_trees(probing: Probing) -> Findings:
    settings, dataset, kind = probing.settings, probing.dataset, probing.dataset.task
    if settings.description_length:
        raise BertologyError("Description length needs class probabilities, and the structural probe has none.")
    bootstrap = Bootstrap(first_copies(keys_of(probing.test)), seed=settings.seed)

    def estimates(found: Mapping[str, tuple[NDArray[Any], NDArray[Any]]], prefix: str = "") -> dict[str, Estimate]:
        return {
            prefix + metric: bootstrap.ratio(*parts, SIGNED if metric == "spearman" else SHARE)
            for metric, parts in found.items()
        }

    fitted, scored, keys = Trees(dataset.train), Trees(dataset.test), keys_of(probing.train)
    baselines = estimates(score_neighbours(scored, kind), "neighbour_")
    if not baselines:
        raise BertologyError("No test sentence has a tree to score: they are single words, or punctuation.")
    if "neighbour_spearman" not in baselines:
        notify("Spearman's correlation is left out: it is taken on sentences of 5 to 50 words, and none was tested.")
    findings: Findings = {}
    for untrained in (False, True) if "random-weights" in settings.controls else (False,):
        train, test = probing.readers(untrained=untrained)
        for site in track(probing.sites, "Fitting structural probes" + " on random weights" * untrained):
            for seed in settings.seeds:
                probe = fit_structural(train(site), fitted, task=kind, rank=settings.rank, seed=seed, keys=keys)
                found = score_structural(probe, test(site), scored)
                if untrained:
                    findings[site, seed].scores |= estimates(found, "random_")
                else:
                    findings[site, seed] = Finding(estimates(found) | baselines, weights=probe.matrix)
        del train, test
    return findings
