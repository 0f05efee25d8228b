"""Which tokens a prediction rests on."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated

import numpy as np
import pandas as pd

from bertology.model.errors import BertologyError, notify
from bertology.model.hooks import Hooks
from bertology.workbench.analyses.attribution.convergence import MAX_STEPS
from bertology.workbench.analyses.attribution.methods import ATTRIBUTION_METHODS, SAMPLES, MethodSettings
from bertology.workbench.analyses.attribution.paths import Baseline, EmbeddingPath, MaxSteps, Steps, sum_ends
from bertology.workbench.core.declaration import analysis
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.options import Option, Seed, Text
from bertology.workbench.core.targets.explanation import Explanation, naming
from bertology.workbench.core.targets.options import Foil, OutputHead, PairOrChoices, TargetName, TokenPosition
from bertology.workbench.core.targets.resolve import resolve_target, warn_of_limits
from bertology.workbench.core.targets.target import Target
from bertology.workbench.figures.descriptions import Bars, ColouredText

BASELINE_NAMES = {"pad": "[PAD]", "mask": "[MASK]", "zero": "zero"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Attribution(Explanation):
    """Unnormalised scores for each token. Where two choices are contrasted, the foil's tokens follow the target's."""

    kinds = ("text", "bars")

    method: str
    baseline: str
    tokens: tuple[str, ...]
    words: tuple[str, ...]
    word_of: tuple[int, ...]  # one a token
    segments: tuple[int, ...]  # one a token
    scores: np.ndarray  # (tokens,)
    output: float
    baseline_output: float
    title: str
    signed: bool = True
    uses_baseline: bool = True
    steps: int | None = None
    completeness_error: float | None = None  # how far the scores' sum is from output - baseline_output, as a share
    standard_errors: np.ndarray | None = None  # (tokens,), of a sampled method

    @property
    def word_scores(self) -> np.ndarray:
        """(words,): the sum over each word's pieces."""
        return np.bincount(self.word_of, self.scores, len(self.words))

    @property
    def frame(self) -> pd.DataFrame:
        words = list(self.word_of)
        columns = {
            "position": np.arange(len(self.tokens)),
            "token": self.tokens,
            "segment": self.segments,
            "score": self.scores,
            "word_position": words,
            "word": [self.words[word] for word in words],
            "word_score": self.word_scores[words],
        }
        errors = {} if self.standard_errors is None else {"standard_error": self.standard_errors}
        return pd.DataFrame({**columns, **errors})

    @property
    def summary(self) -> str:
        """What a reader must know beside the scores."""
        parts = [f"Output {self.output:.3f}"]
        if self.uses_baseline:
            parts.append(f"{self.baseline_output:.3f} at the {BASELINE_NAMES[self.baseline]} baseline")
        if self.completeness_error is not None:
            parts.append(f"completeness error {self.completeness_error:.1%} with {self.steps} steps")
        return "; ".join(parts) + "."

    def _draw_text(self, words: bool = True) -> ColouredText:
        return ColouredText(
            words=self.words if words else self.tokens,
            values=self.word_scores if words else self.scores,
            value_title=self.title,
            signed=self.signed,
            title=self.explained,
            note=self.summary,
        )

    def _draw_bars(self, words: bool = True) -> Bars:
        return Bars(
            labels=self.words if words else self.tokens,
            values=(self.word_scores if words else self.scores)[None],
            value_title=self.title,
            title=self.explained,
            note=self.summary,
        )


@analysis()
def attribute(
    wb: LoadedModel,
    text: Text,
    *,
    pair: PairOrChoices = None,
    target: TargetName = None,
    foil: Foil = None,
    position: TokenPosition = None,
    output: OutputHead = None,
    method: Annotated[
        str, Option("How the tokens are scored.", choices=ATTRIBUTION_METHODS, noun="attribution method")
    ] = "integrated-gradients",
    baseline: Baseline = "pad",
    steps: Steps = None,
    max_steps: MaxSteps = MAX_STEPS,
    samples: Annotated[int | None, Option("Orders that Shapley sampling draws. By default 25.")] = None,
    seed: Seed = 0,
    hooks: Hooks = None,
) -> Attribution:
    """Score which words a prediction rests on.

    Each token gets its part in logit(target) - logit(foil), through Captum, on the token embeddings.
    `target` is a word for the [MASK], a label, a tag, a choice or an answer, and by default the model's own top
    prediction. `position` picks one of several masks, or the word whose tag is meant; `output` picks the head.

    `method` is integrated-gradients, gradient-x-input, saliency, occlusion or shapley. `baseline` is pad, mask or zero,
    and keeps the special tokens and the [MASK] under study. Without `steps`, integrated gradients doubles its count
    until it converges, and warns if `max_steps` comes first. Shapley sampling draws `samples` orders, 25 by default.
    """

    if steps is not None and method != "integrated-gradients":
        raise BertologyError(f"Only integrated-gradients takes steps; {method} does not.")
    if samples is not None and method != "shapley":
        raise BertologyError(f"Only shapley takes samples; {method} does not.")
    settings = MethodSettings(
        steps=steps, max_steps=max_steps, samples=SAMPLES if samples is None else samples, seed=seed
    )
    chosen_method = ATTRIBUTION_METHODS[method]

    chosen = resolve_target(wb, text, pair, target, foil, position, output, hooks)
    warn_of_limits(wb, [chosen])
    paths = [EmbeddingPath(wb, term, baseline, hooks) for term in chosen.terms]
    if chosen_method.uses_baseline and not any(path.free.any() for path in paths):
        notify("The text is the same as its baseline, so every score is 0.")
    at_input, at_baseline = sum_ends(paths)
    scores = chosen_method.score(paths, at_input - at_baseline, settings)
    if integral := scores.integral:
        integral.warn()

    rows = [term.alignment for term in chosen.terms]
    return Attribution(
        **naming(chosen),
        method=method,
        baseline=baseline,
        tokens=chosen.tokens,
        words=tuple(word for row in rows for word in row.words),
        word_of=word_numbers(chosen),
        segments=tuple(segment for row in rows for segment in row.segments),
        scores=scores.values.numpy(),
        output=at_input,
        baseline_output=at_baseline,
        title=chosen_method.title,
        signed=chosen_method.signed,
        uses_baseline=chosen_method.uses_baseline,
        steps=integral.steps if integral else None,
        completeness_error=integral.error if integral else None,
        standard_errors=None if scores.standard_errors is None else scores.standard_errors.numpy(),
    )


def word_numbers(target: Target) -> tuple[int, ...]:
    """The word of each token, counting on from one term to the next."""
    rows = [term.alignment for term in target.terms]
    firsts = accumulate((len(row.words) for row in rows), initial=0)
    return tuple(first + word for first, row in zip(firsts, rows, strict=False) for word in row.word_of)
