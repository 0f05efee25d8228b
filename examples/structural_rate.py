"""Chooses the structural probe's default learning rate, by cross-validation within the probe's training data.

    python examples/structural_rate.py

The rate with the best mean UUAS on the held-out folds wins. The test set of docs/reproduction.md is never read.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from bertology.probes.activations import Activations
from bertology.probes.structural import Trees, fit_structural, score_structural
from bertology.probes.tasks import word_items
from bertology.workbench import Workbench, read_conllu

RATES = (0.0125, 0.025, 0.05, 0.1, 0.2, 0.4)
SITES = ("embed.out", "layer.7.out", "layer.8.out")
FOLDS = 3


def main():
    wb, sentences = Workbench.load("google-bert/bert-base-uncased"), list(read_conllu("ud-en-ewt:dev"))
    items = word_items(wb.tokenizer, sentences, "upos")
    activations = Activations(wb.checkpoint, items.passages, SITES)
    texts = [" ".join(sentence.words).lower() for sentence in sentences]  # copies of a sentence stay in one fold
    rows = []
    for site in SITES:
        vectors = activations[site]
        for fold, parts in enumerate(GroupKFold(FOLDS).split(texts, groups=texts)):
            fitted, held = ((vectors[np.isin(items.groups, p)], Trees(sentences[i] for i in p)) for p in parts)
            for rate in RATES:
                found, edges = score_structural(fit_structural(*fitted, seed=fold, rate=rate), *held)["uuas"]
                rows.append({"site": site, "fold": fold, "rate": rate, "uuas": found.sum() / edges.sum()})
    scores = pd.DataFrame(rows)
    for column in ("site", "fold"):
        print(scores.pivot_table("uuas", column, "rate").round(4), end="\n\n")
    means = scores.groupby("rate")["uuas"].mean()
    print(means.round(4).to_string(), f"Best: {means.idxmax()}", sep="\n")


if __name__ == "__main__":
    main()
