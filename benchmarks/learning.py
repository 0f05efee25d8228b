"""What a recipe learns in twenty minutes: BLiMP's agreement paradigms (Warstadt et al. 2020), after Wikipedia.

The corpus is the folder `enwiki` in BERTOLOGY_DATA. The runs stay in the workspace, and one that is there is reused.
"""

import math
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from bertology.model import BertologyError
from bertology.model.training.recipe import RECIPES
from bertology.model.training.run import describe_machine
from bertology.probes import MinimalPair
from bertology.workbench import Workbench, pretrain, read_corpus, read_minimal_pairs
from bertology.workbench.workspace import workspace

_MINUTES = 20
_TINY = "google/bert_uncased_L-2_H-128_A-2"
_RUNS = (("fast", 30_000), ("fast", 8000), ("grammar", 8000))  # recipe, pieces
# A recipe is chosen on these, and judged on the others.
_FOR_CHOOSING = (
    "anaphor_number_agreement",
    "determiner_noun_agreement_1",
    "determiner_noun_agreement_irregular_2",
    "determiner_noun_agreement_with_adj_2",
    "determiner_noun_agreement_with_adj_irregular_1",
    "distractor_agreement_relational_noun",
    "irregular_plural_subject_verb_agreement_1",
    "regular_plural_subject_verb_agreement_2",
)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _by_frequencies(corpus: Path, pairs: list[MinimalPair]) -> list[bool]:
    """Whether the good sentence has the more frequent words, with one added to each count."""
    counts = Counter(word for document in read_corpus(corpus) for line in document.lines for word in _words(line))
    total = counts.total() + len(counts)

    def score(sentence: str) -> float:
        return math.fsum(math.log((counts[word] + 1) / total) for word in _words(sentence))

    return [score(pair.good) > score(pair.bad) for pair in pairs]


def _trained(corpus: Path, recipe: str, pieces: int) -> tuple[str, Workbench]:
    """A row's name and model. Settings are given by name, so that a run with other ones is refused and not reused."""
    out, own = workspace() / f"learning-{recipe}-{pieces}", RECIPES[recipe]
    settings: dict[str, Any] = {"size": own.size, "seed": own.seed, "vocab_size": pieces, "minutes": _MINUTES}
    run = pretrain(corpus, out=out, recipe=recipe, resume=True, device="cpu", **settings)
    if run.provenance["machine"] != describe_machine(torch.device("cpu")):
        raise BertologyError(f"{out} was trained with {run.provenance['machine']}, unlike this process. Remove it.")
    wb, tokens = Workbench.load(out), run.metrics["tokens"]
    trained = f"{tokens / 1e6:.0f} M tokens in {run.provenance['precision']}"
    return f"`{recipe}`, {wb.tokenizer.vocab_size:,} pieces: {trained}", wb


def table() -> list[str]:
    if not (corpus := Path(os.environ.get("BERTOLOGY_DATA", ""), "enwiki")).is_dir():
        raise BertologyError(f"There is no {corpus}. Put WikiExtractor's output in BERTOLOGY_DATA, as enwiki.")
    pairs = [pair for pair in read_minimal_pairs("blimp") if pair.phenomenon.endswith("agreement")]
    models = dict(_trained(corpus, *run) for run in _RUNS)
    untrained = Workbench(models[[*models][-1]].checkpoint.randomised())
    models = {"Untrained": untrained, **models, "BERT-Tiny (Turc et al. 2019)": Workbench.load(_TINY)}

    right = pd.DataFrame(
        {"Word frequencies alone": _by_frequencies(corpus, pairs)}
        | {name: wb.score_pairs(pairs).pairs["correct"] for name, wb in models.items()}
    )
    is_held = pd.Series([pair.paradigm not in _FOR_CHOOSING for pair in pairs])
    phenomena = pd.Series([pair.phenomenon.removesuffix("_agreement").replace("_", "–") for pair in pairs])
    columns = {"Paradigms for choosing": right[~is_held].mean(), "**The others**": right[is_held].mean()}
    columns |= {f"Of those: {name}": some.mean() for name, some in right[is_held].groupby(phenomena)}
    rows = [["Model", *columns], ["---", *["--:"] * len(columns)]]
    rows += [[name, *(f"{100 * column[name]:.1f}" for column in columns.values())] for name in right]
    return [f"| {' | '.join(row)} |" for row in rows]
