"""A labelled data set as cases that each give a loss and a score, whatever the model's head."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from bertology.model.errors import BertologyError, notify, unknown
from bertology.model.finetuning.answers import null_position
from bertology.model.hooks import Hooks
from bertology.model.records import Example, MultipleChoice, Question, Sentence, column_names
from bertology.model.text.alignment import Alignment
from bertology.model.text.batch import plan_batches
from bertology.probes.records import MinimalPair
from bertology.workbench import data as readers
from bertology.workbench.targets import corpus
from bertology.workbench.targets.corpus import SPLIT, Data, keep_usable, sample
from bertology.workbench.targets.resolve import fit
from bertology.workbench.targets.target import Readout, Term

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

_MASKED_SHARE = 0.15


@dataclass(frozen=True)
class Case:
    rows: tuple[Alignment, ...]  # one, or one for each choice
    gold: tuple[float, ...] = ()  # a class for each decision, or the number
    positions: tuple[int, ...] = ()  # where the decisions are made, for words and tags
    margin: Term | None = None  # for a minimal pair: positive if the good word wins


@dataclass(frozen=True)
class Cases:
    output: str
    metric: str
    cases: Sequence[Case]

    def batches(self, budget: int) -> Iterator[list[Case]]:
        sizes = [len(case.rows) * max(map(len, case.rows)) for case in self.cases]
        return ([self.cases[at] for at in indices] for indices in plan_batches(sizes, budget))

    def judge(self, wb: "Workbench", batch: list[Case], hooks: Hooks) -> tuple[Tensor, list[Tensor]]:
        """Each case's loss, and for each case the scores of its decisions: 1 if right, or the squared error."""
        if terms := [case.margin for case in batch if case.margin]:
            margins = Readout(wb, terms)(hooks)
            return F.softplus(-margins), list((margins > 0).float()[:, None])
        device, width = wb.model.device, max(len(case.positions) for case in batch)
        padded = [case.positions + (0,) * (width - len(case.positions)) for case in batch]
        rows = wb.tokenizer.batch([row for case in batch for row in case.rows], device)
        positions = torch.tensor(padded, device=device) if width else None
        everything = wb.model.predict(rows, self.output, hooks, positions=positions).float()
        losses, scores = [], []
        for case, logits in zip(batch, everything.split([len(case.rows) for case in batch]), strict=True):
            gold = torch.tensor(case.gold, device=device)
            if self.metric == "mse":
                scores.append((logits[0] - gold) ** 2)
                losses.append(scores[-1][0])
                continue
            if self.output == "span":
                logits = logits[0, : len(case.rows[0])].T
            elif self.output == "choice":
                logits = logits.T
            elif case.positions:
                logits = logits[0, : len(case.positions)]
            right = logits.argmax(-1) == gold  # (decisions,)
            losses.append(F.cross_entropy(logits, gold))
            scores.append((right.all()[None] if self.output == "span" else right).float())
        return torch.stack(losses), scores


def read_cases(wb: "Workbench", data: Data, limit: int | None, seed: int) -> Cases:
    """The layout is that of the model's task; a pretrained model takes minimal pairs or plain text."""
    found = _read(wb, data, limit, seed)
    corpus.note_cuts(wb, [case.rows for case in found.cases])
    return found


def _read(wb: "Workbench", data: Data, limit: int | None, seed: int) -> Cases:
    task, files, labels = wb.config.task, cast(readers.Sources, data), wb.config.labels
    if not task or corpus.given_pairs(data):
        return _masked_words(wb, sample(corpus.read_prompts(wb, data), limit, seed), seed)
    if task == "sequence":
        if wb.config.multi_label:
            raise BertologyError("Head importance needs one label a text, and this model predicts several.")
        examples = corpus.read_examples(wb, files, labelled=True)
        cases = [_example(wb, example) for example in sample(examples, limit, seed)]
        return Cases(task, "mse" if len(labels) == 1 else "accuracy", cases)
    if task == "token":
        return Cases(task, "accuracy", _tagged(wb, sample(readers.read_tagged(files, split=SPLIT), limit, seed)))
    if task == "choice":
        choices = sample(readers.read_choices(files, split=SPLIT), limit, seed)
        return Cases(task, "accuracy", keep_usable(choices, lambda row: _choice(wb, row), "questions", "no label"))
    questions = sample(readers.read_squad(files, split=SPLIT), limit, seed)
    fault = "no label, or an answer beyond the model's length"
    return Cases(task, "boundary_accuracy", keep_usable(questions, lambda row: _question(wb, row), "questions", fault))


def _masked_words(wb: "Workbench", records: Sequence[corpus.Prompt | MinimalPair], seed: int) -> Cases:
    wb.model.require("masked_word")
    prompts = [record for record in records if isinstance(record, corpus.Prompt)]
    if not prompts:
        targets = corpus.pair_targets(wb, cast(Sequence[MinimalPair], records))
    elif any(prompt.target or prompt.foil for prompt in prompts):
        if lacking := [prompt for prompt in prompts if not (prompt.target and prompt.foil)]:
            raise BertologyError(f"{lacking[0].source}: a row needs both a target and a foil to be right or wrong.")
        targets = corpus.prompt_targets(wb, prompts, None)
    else:
        generator = random.Random(seed)

        def mask(prompt: corpus.Prompt) -> Case | None:
            row = fit(wb, prompt.text, cast(str | None, prompt.pair))
            if not (words := corpus.ordinary_positions(wb, row)):
                return None
            hidden = sorted(generator.sample(words, max(1, round(_MASKED_SHARE * len(words)))))
            return Case((corpus.masked(wb, row, hidden),), tuple(row.ids[at] for at in hidden), tuple(hidden))

        return Cases("masked_word", "mlm_accuracy", keep_usable(prompts, mask, "texts", "no known word"))
    return Cases("masked_word", "accuracy", [Case(target.rows, margin=target.terms[0]) for target in targets])


def _example(wb: "Workbench", example: Example) -> Case:
    rows, labels = (fit(wb, example.text, example.pair),), wb.config.labels
    if len(labels) == 1:
        return Case(rows, (float(example.label or 0.0),))
    label, folded = str(example.label), [name.casefold() for name in labels]
    if label in labels or label.casefold() in folded:
        return Case(rows, (labels.index(label) if label in labels else folded.index(label.casefold()),))
    if label.isdecimal() and int(label) < len(labels) and not any(name.isdecimal() for name in labels):
        notify(f"Labels that are numbers were read as the model's classes in order, from 0: {', '.join(labels)}.")
        return Case(rows, (int(label),))
    raise BertologyError(f"{example.source}: {unknown('label', label, labels)}")


def _tagged(wb: "Workbench", sentences: list[Sentence]) -> list[Case]:
    labels = wb.config.labels

    def known(column: str) -> int:
        return len({tag for sentence in sentences for tag in sentence.labels(column)} & {*labels} - {"_"})

    column = max(column_names(sentences), key=known, default="")
    if not known(column):
        raise BertologyError(f"No column of the data holds this model's tags: {', '.join(labels[:20])}.")
    cases, words = [], 0
    for sentence in sentences:
        row = fit(wb, sentence.words)
        tagged = zip(row.text_word_spans, sentence.labels(column), strict=False)  # the sentence may be cut
        found = {start: labels.index(tag) for (start, _), tag in tagged if tag in labels}
        words += len(row.text_word_spans) - len(found)
        cases += [Case((row,), tuple(found.values()), tuple(found))] if found else []
    if words:
        notify(f"{words} words were left out: their tag in the column {column} is not one of the model's.")
    return cases


def _choice(wb: "Workbench", question: MultipleChoice) -> Case | None:
    rows = tuple(fit(wb, question.context, choice) for choice in question.choices)
    return None if question.label is None else Case(rows, (question.label,))


def _question(wb: "Workbench", question: Question) -> Case | None:
    row = fit(wb, question.question, question.context)
    if not question.answers:
        return None if question.answers is None else Case((row,), (null_position(len(row), wb.config.causal),) * 2)
    answer = question.answers[0]
    if max(end for (_, end), side in zip(row.offsets, row.segments, strict=True) if side) < answer.end:
        return None
    first, stop = row.tokens_between(answer.start, answer.end, 1)
    return Case((row,), (first, stop - 1))
