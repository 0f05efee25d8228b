"""Training steps of 2L/128H: the same weights, batches and optimiser settings on both sides, in float32."""

import tempfile
from collections.abc import Iterator

import torch
import transformers

from benchmarks.race import Entry, Race, within
from bertology.model import Batch, Bert, Checkpoint, save_checkpoint
from bertology.model.text.vocabulary import SPECIAL_TOKENS, wordpiece
from bertology.model.training.batches import IGNORED, MaskedBatch
from bertology.model.training.recipe import Recipe
from bertology.model.training.step import Stepper

_STEPS, _ROWS, _LENGTH, _PIECES = 30, 16, 128, 8000


def _batches() -> list[MaskedBatch]:
    """Pieces with Zipf's frequencies, 15% of them masked."""
    torch.manual_seed(0)
    batches = []
    for _ in range(_STEPS):
        ids = 5 + torch.multinomial(1 / torch.arange(1.0, _PIECES - 4), _ROWS * _LENGTH, True).view(_ROWS, _LENGTH)
        positions = 1 + torch.rand(_ROWS, _LENGTH - 2).argsort()[:, : round(0.15 * _LENGTH)]
        inputs = Batch(ids.scatter(1, positions, 4), torch.zeros_like(ids), torch.ones_like(ids, dtype=torch.bool))
        batches.append(MaskedBatch(inputs, positions, ids.gather(1, positions), torch.randint(2, (_ROWS,))))
    return batches


def races() -> Iterator[Race]:
    recipe, batches = Recipe(precision="float32", muon_rate=0, learning_rate=1e-3, weight_decay=0), _batches()
    config = recipe.config(_PIECES, 0)
    tokenizer = wordpiece([*SPECIAL_TOKENS, *map(str, range(_PIECES - 5))], lowercase=True)
    with tempfile.TemporaryDirectory() as folder:
        save_checkpoint(Checkpoint(Bert(config), tokenizer), folder)
        model = transformers.BertForPreTraining.from_pretrained(folder, attn_implementation="sdpa").train()
        optimiser = torch.optim.AdamW(
            model.parameters(), recipe.learning_rate, recipe.betas, recipe.epsilon, 0, fused=True
        )

        def plain_loop() -> list[float]:
            losses = []
            for batch in batches:
                labels = torch.full_like(batch.inputs.ids, IGNORED).scatter(1, batch.positions, batch.targets)
                loss = model(batch.inputs.ids, labels=labels, next_sentence_label=batch.is_random).loss
                loss.backward()
                torch.nn.utils.clip_grad_norm_(model.parameters(), recipe.clip)
                optimiser.step()
                optimiser.zero_grad()
                losses.append(loss.item())
            return losses

        step = Stepper(Bert(config), recipe)
        name = f"Pretraining 2L/128H, {_STEPS * _ROWS * _LENGTH:,} tokens"
        entry = Entry(name, lambda: [sum(step(batch)[:2]) for batch in batches], within(1e-3), 3)
        yield Race("transformers in a plain loop", plain_loop, [entry], repeats=2)
