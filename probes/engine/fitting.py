"""Which of the three ways of probing a run takes."""

from bertology.probes.engine.labels import probe_labels
from bertology.probes.engine.mixing import probe_mix
from bertology.probes.engine.probing import Findings, Probing
from bertology.probes.engine.trees import probe_trees


def fit_probes(probing: Probing) -> Findings:
    if probing.settings.probe == "structural":
        return probe_trees(probing)
    return probe_mix(probing) if probing.settings.probe == "mix" else probe_labels(probing)
