"""A copy of a model with a task head in place of the heads it had."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from torch import Tensor, nn
from torch.nn.utils import parametrize

from bertology.model.bert import Bert
from bertology.model.checkpoints import Checkpoint
from bertology.model.checkpoints.tensors import rebuilt
from bertology.model.config import POOLED_OUTPUTS
from bertology.model.errors import BertologyError, notify
from bertology.model.finetuning.tasks import gives_numbers


def with_head(
    source: Checkpoint,
    head: str,
    labels: Sequence[str] = (),
    *,
    multi_label: bool = False,
    dropout: float | None = None,
    seed: int = 0,
) -> Checkpoint:
    """The encoder's weights in float32, with a pooler only where `head` reads one, so that all there is gets a loss.

    A head of the same kind with the same label names goes on training. One for a number never does: its scale may
    be another.
    """
    old = source.model.config
    if old.autoregressive:
        raise BertologyError(
            f"{source.name} is no encoder, and bertology fine-tunes only those. One fine-tuned elsewhere loads."
        )
    alike = old.task == head and old.multi_label == multi_label and sorted(old.labels) == sorted(labels)
    same = alike and not gives_numbers(old)
    config = replace(
        old if dropout is None else old.with_dropout(dropout),
        outputs=(head,),
        labels=old.labels if same else tuple(labels),
        pooler=head in POOLED_OUTPUTS,
        multi_label=multi_label,
        regression=False,
        tied=True,
    )
    if old.task:
        fate = "goes on training" if same else "was replaced by a new one"
        notify(f"The {old.task} head of {source.name} {fate}.")
    model = rebuilt(source.model, config, seed=seed, same_task=same)
    return Checkpoint(model.to(source.model.device), source.tokenizer, source.name)


def freeze_layers(model: Bert, through: int) -> None:
    """Layer 0 is the embeddings, so `through=0` freezes only those."""
    if not 0 <= through <= model.config.layers:
        raise BertologyError(
            f"freeze must be a layer from 0 (the embeddings) to this model's {model.config.layers}, not {through}."
        )
    layers = model.config.layers
    if 0 < through < layers and model.block(through) is model.block(through + 1):
        raise BertologyError(f"Layers {through} and {through + 1} share their weights, so one cannot be frozen alone.")
    last = [model.final_norm] if model.final_norm and through == layers else []
    for module in (model.embeddings, *map(model.block, range(1, through + 1)), *last):
        module.requires_grad_(False)


class _Affine(nn.Module):
    def __init__(self, factor: float, shift: float) -> None:
        super().__init__()
        self.factor, self.shift = factor, shift

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor + self.shift


@contextmanager
def standardised(head: nn.Module, mean: float, spread: float) -> Iterator[None]:
    """Train a number head in standard units, while it answers in the data's own. Afterwards it is a plain layer.

    Adam moves a weight by about the learning rate a step, so a head could never reach years or prices by itself.
    """
    parametrize.register_parametrization(head, "weight", _Affine(spread, 0.0))
    parametrize.register_parametrization(head, "bias", _Affine(spread, mean))
    try:
        yield
    finally:
        for name in ("weight", "bias"):
            parametrize.remove_parametrizations(head, name)
