"""Clean and corrupted inputs that line up token by token, from two texts or from a file."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import torch
from torch import Tensor

from bertology.model.errors import BertologyError, located, notify
from bertology.model.hooks import Hooks, refuse_circuit
from bertology.model.progress import track
from bertology.model.records import Extra
from bertology.model.text.alignment import Alignment
from bertology.model.text.batch import TOKEN_BUDGET
from bertology.model.text.gaps import reader_of
from bertology.probes.records import MinimalPair
from bertology.workbench.analyses.interventions.replacement import check_same_length
from bertology.workbench.core.loaded import LoadedModel
from bertology.workbench.core.options import Option
from bertology.workbench.core.targets import corpus
from bertology.workbench.core.targets.copies import question_of
from bertology.workbench.core.targets.explanation import naming_rows
from bertology.workbench.core.targets.options import PROMPT_DATA
from bertology.workbench.core.targets.prompts import SIMILAR_TO, Prompt, Templates
from bertology.workbench.core.targets.readings import TargetFunction
from bertology.workbench.core.targets.resolve import encode_rows, fit, warn_of_limits
from bertology.workbench.core.targets.rows import from_rows, rows_of, without_rows
from bertology.workbench.core.targets.target import Logit, Outcome, Target
from bertology.workbench.data.data import DataLike

# The sentences of a file differ in length, so their tokens are patched in groups by the part that they play.
ROLES = ("[CLS]", "changed", "between", "predicted", "other", "[SEP]")
OWN_PASSES = "this analysis mixes a clean and a corrupted pass itself"
_SMALLEST_GAP = 0.01

CONTRAST_DATA = replace(
    PROMPT_DATA,
    help="A table with the columns clean, corrupted, target and foil; or minimal pairs.",
    roles=(*PROMPT_DATA.roles, SIMILAR_TO),
)
ContrastTable = Annotated[DataLike, CONTRAST_DATA]
CorruptedTemplates = Annotated[
    str | Sequence[str] | None,
    Option("Make each row's corrupted text likewise. Give one for each template.", typed_as=list[str]),
]


@dataclass(frozen=True)
class Contrast:
    """The same logits, read on two inputs."""

    clean: Target
    corrupted: Target

    @property
    def pieces(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return self.clean.rows[0].ids, self.corrupted.rows[0].ids

    def size(self) -> int:
        return len(self.clean.rows[0])

    def roles(self) -> Tensor:
        """(tokens,): each token's index in ROLES."""
        term, other = self.clean.terms[0], self.corrupted.terms[0]
        changed = corpus.differences(term.alignment, other.alignment)
        read = [reader_of(term.alignment, at) for at in term.positions if at]
        marks = sorted(changed + read)

        def role(at: int) -> str:
            if at in changed or at in read:
                return "changed" if at in changed else "predicted"
            if term.alignment.special[at]:
                return "[SEP]" if at else "[CLS]"
            return "between" if marks[0] < at < marks[-1] else "other"

        return torch.tensor([ROLES.index(role(at)) for at in range(len(term.alignment))])


def contrast(wb: LoadedModel, clean: Target, rows: tuple[Alignment, ...]) -> Contrast:
    if len(rows) != len(clean.rows):
        raise BertologyError(f"The clean text has {len(clean.rows)} choices, and the corrupted one has {len(rows)}.")
    if clean.window:
        if len(rows[0]) != clean.window[-1] + 1:
            raise BertologyError(
                f"Patching needs texts of equally many tokens; these have {clean.window[-1] + 1} and {len(rows[0])}."
            )
        rows = (rows[0].select(list(clean.window)),)
    corrupted = replace(clean, rows=rows)
    pairs = [(a.alignment, b.alignment) for a, b in zip(clean.terms, corrupted.terms, strict=True)]
    for a, b in pairs:
        check_same_length(a, b)
        if a.segments != b.segments:
            starts = " and ".join(str(row.segments.count(0)) for row in (a, b))
            raise BertologyError(f"Both halves of a pair must line up; the second halves start at tokens {starts}.")
    if all(a.ids == b.ids for a, b in pairs):
        raise BertologyError("The model reads the clean and the corrupted text alike, so there is nothing to patch.")
    if missing := [at for at in clean.terms[0].masks if rows[0].ids[at] != wb.tokenizer.mask_id]:
        raise BertologyError(
            f"Token {missing[0]} is the [MASK] in the clean text and {rows[0].tokens[missing[0]]!r} in the corrupted "
            "one. It must stand in the same place in both."
        )
    return Contrast(clean, corrupted)


def read_contrasts(
    wb: LoadedModel,
    data: DataLike,
    limit: int | None,
    seed: int,
    hooks: Hooks,
    templates: Templates,
    function: TargetFunction | None,
) -> tuple[list[Contrast], str]:
    """The contrasts of a file, and what to call their number."""
    records = corpus.read_records(wb, data, templates, limit, seed, function)
    if pairs := [record for record in records if isinstance(record, MinimalPair)]:
        aligned = corpus.keep_usable(pairs, lambda pair: _aligned(wb, pair), "pairs", _UNALIGNED)
        notify(
            "In each pair, the shared word that the bad sentence makes least likely was masked and predicted. "
            "To choose the words yourself, give a table with the columns clean, corrupted, target and foil."
        )
        contrasts = [_witness(wb, *rows, hooks) for rows in track(aligned, "Choosing words to predict")]
        explained = "logit(shared word) - logit(its rival)"
    else:
        prompts = [record for record in records if isinstance(record, Prompt)]
        contrasts = _from_rows(wb, prompts, hooks, function)
        explained = corpus.describe_prompts(prompts, [found.clean for found in contrasts])
    corpus.note_cuts(wb, contrasts[0].clean.output, [found.clean.rows + found.corrupted.rows for found in contrasts])
    return contrasts, explained


def choose_contrasts(
    wb: LoadedModel, data: DataLike, templates: Templates, limit: int | None, seed: int, hooks: Hooks
) -> tuple[list[Contrast], dict[str, Any]]:
    """The contrasts of a table, each of one term, and the fields of `Explanation`."""
    refuse_circuit(hooks, OWN_PASSES)
    contrasts, explained = read_contrasts(wb, data, limit, seed, hooks, templates, None)
    warn_of_limits(wb, [side for one in contrasts for side in (one.clean, one.corrupted)])
    return contrasts, naming_rows(contrasts[0].clean, explained)


def rows_of_contrasts(contrasts: Sequence[Contrast], by: str | Sequence[str] | None) -> dict[str, Any]:
    """The fields of `MeanOverRows`. A pair and its reverse are one unit of an interval, as copies are."""
    questions = ((question_of(one.clean), question_of(one.corrupted)) for one in contrasts)
    fields = from_rows([one.clean for one in contrasts], questions, by, "inputs")
    originals, firsts = fields["originals"], dict[Hashable, int]()
    for row, texts, one in zip(fields["rows"], row_keys(contrasts), contrasts, strict=True):
        answers = frozenset(side.cells or side.name for side in (one.clean.outcome, one.clean.foil) if side)
        originals[row] = firsts.setdefault((texts, answers), originals[originals[row]])
    return fields


def row_keys(contrasts: Sequence[Contrast]) -> list[Hashable]:
    """For each contrast, the texts of its row in all templates, in no order."""
    texts: dict[int, set[Hashable]] = {}
    for row, one in zip(rows := rows_of([one.clean for one in contrasts]), contrasts, strict=True):
        texts.setdefault(row, set()).update(one.pieces)
    return [frozenset(texts[row]) for row in rows]


def note_small_gap(gap: float, where: str = "") -> None:
    if abs(gap) < _SMALLEST_GAP:
        notify(f"The clean and corrupted outputs differ by {gap:.2g}{where}: shares of that mean little.")


def _from_rows(wb: LoadedModel, prompts: list[Prompt], hooks: Hooks, function: TargetFunction | None) -> list[Contrast]:
    if lacking := [prompt for prompt in prompts if not (prompt.corrupted or prompt.corrupted_pair)]:
        raise BertologyError(
            f"{lacking[0].source}: there is no corrupted text. Patching takes minimal pairs (columns good and bad), "
            "or a table with the columns clean and corrupted, or with a corrupted_template (--corrupted-template)."
        )
    prompts, targets = corpus.prompt_targets(wb, prompts, hooks, function)

    def make(prompt: Prompt, clean: Target) -> Contrast | None:
        other = prompt.corrupted or prompt.text, prompt.corrupted_pair or prompt.pair
        with located(prompt.source):
            rows, _ = encode_rows(wb, clean.output, *other, quiet=True)
            fits = len(rows[0]) == clean.window[-1] + 1 if clean.window else rows[0].segments == clean.rows[0].segments
            return contrast(wb, clean, rows) if fits else None

    made = list(map(make, prompts, targets))
    kept = without_rows(prompts, lambda at: made[at] is None, "texts of different lengths in tokens")
    return [found for at in kept if (found := made[at])]


_UNALIGNED = "sentences of different lengths in tokens, or that share all their tokens or none"


def _aligned(wb: LoadedModel, pair: MinimalPair) -> tuple[Alignment, Alignment, list[int], Extra] | None:
    good, bad = fit(wb, pair.good), fit(wb, pair.bad)
    changed = corpus.differences(good, bad)
    shared = [at for at in corpus.ordinary_positions(wb, good) if at not in changed]
    if changed and wb.config.autoregressive:  # the words before the change are as likely in both
        shared = [at for at in shared if at > changed[0]]
    return (good, bad, shared, corpus.pair_columns(pair)) if changed and shared else None


@torch.no_grad()
def _witness(
    wb: LoadedModel, good: Alignment, bad: Alignment, shared: list[int], extra: Extra, hooks: Hooks
) -> Contrast:
    """Masking the word in which a pair differs would leave two equal texts, so a word that they share is masked.

    It is the one whose log-probability falls most in the bad sentence: in "The keys are/is here", the subject. Its
    rival is the piece whose probability rises most in that place.
    """
    falls, rivals = [], []
    for chunk in torch.tensor(shared).split(max(1, min(32, TOKEN_BUDGET // (2 * len(good))))):
        rows = [corpus.masked(wb, row, [at]) for row in (good, bad) for at in chunk.tolist()]
        batch, positions = wb.tokenizer.batch(rows, wb.model.device), chunk.repeat(2)[:, None].to(wb.model.device)
        logits = wb.model.predict(batch, "masked_word", hooks, positions=positions)[:, 0].float().cpu()
        in_good, in_bad = logits.log_softmax(-1).chunk(2)
        true = torch.tensor(good.ids)[chunk, None]
        falls += (in_good - in_bad).gather(1, true)[:, 0].tolist()
        rivals += (in_bad.exp() - in_good.exp()).scatter(1, true, -1.0).argmax(-1).tolist()
    best = falls.index(max(falls))
    at, rival = shared[best], rivals[best]
    outcome = Outcome(good.tokens[at], (Logit(at, good.ids[at]),))
    foil = Outcome(wb.tokenizer.label(rival), (Logit(at, rival),))
    return Contrast(
        *(Target("masked_word", (corpus.masked(wb, row, [at]),), outcome, foil, extra=extra) for row in (good, bad))
    )
