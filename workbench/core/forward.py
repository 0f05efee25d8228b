"""One forward pass over one text, with every activation kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from bertology.model.config import POOLED_OUTPUTS
from bertology.model.errors import BertologyError, collect_notices
from bertology.model.hooks import Hooks, Recorder, flatten_hooks
from bertology.model.layers import Attention
from bertology.model.sites import Site, all_sites, expand, hidden_site
from bertology.model.text.alignment import Alignment
from bertology.model.text.unknown import watching_unknown
from bertology.workbench.core.loaded import LoadedModel, note_unknown


class Outputs(dict[str, Tensor]):
    """Logits by head. Asking for a head that the model lacks says which it has."""

    def __missing__(self, name: str) -> Tensor:
        raise BertologyError(f"This model has no {name} head. It has: {', '.join(self) or 'none'}.")


@dataclass(frozen=True, eq=False, repr=False)
class ForwardPass:
    """What a model computed for one text or pair. Tensors have no batch axis, and index layers and heads from 0."""

    workbench: LoadedModel
    alignment: Alignment
    outputs: Outputs
    hooks: Hooks
    notices: tuple[str, ...]
    _values: dict[str, Tensor]  # by site, as the hooks left them: (1, ...)

    @property
    def tokens(self) -> list[str]:
        return list(self.alignment.tokens)

    @property
    def words(self) -> list[str]:
        return list(self.alignment.words)

    @cached_property
    def hidden(self) -> Tensor:
        """(layers + 1, tokens, hidden); index 0 is the embeddings."""
        return torch.stack([self[hidden_site(layer)] for layer in range(self.workbench.config.layers + 1)])

    @cached_property
    def attention(self) -> Tensor:
        """(layers, heads, query, key)."""
        return self["layer.*.pattern"]

    @property
    def logits(self) -> Tensor:
        """The fine-tuned head's output, else the masked-word head's."""
        return self.outputs[self.workbench.config.task or "masked_word"]

    @property
    def provenance(self) -> dict[str, Any]:
        return self.workbench.provenance(hooks=self.hooks, texts=self.alignment.texts)

    def __getitem__(self, site: str) -> Tensor:
        """Any hook site. Each `*` adds an axis in front."""
        return self._gather(site, [self._whole(found) for found in expand(site, self.workbench.config)])

    def gradient(self, value: Tensor, site: str) -> Tensor:
        """The gradient of a number computed from this trace, such as `trace.logits[3, 42]`, at a site."""
        if not value.requires_grad:
            raise BertologyError("This value has no gradient. Make the trace with `run(..., gradients=True)`.")
        if value.numel() != 1:
            raise BertologyError(f"The value must be one number, not a tensor of shape {tuple(value.shape)}.")
        sites = expand(site, self.workbench.config)
        # Each head's share is summed into attn_out, so they have its gradient, whether or not they were computed.
        shared = [
            found.part == "head_out" and Site(found.layer, "head_out").name not in self._values for found in sites
        ]
        sources = [
            self._whole(Site(found.layer, "attn_out") if summed else found)
            for found, summed in zip(sites, shared, strict=True)
        ]
        gradients = torch.autograd.grad(value, sources, retain_graph=True, materialize_grads=True)
        heads = self.workbench.config.heads
        return self._gather(
            site,
            [
                g[:, None].expand(-1, heads, -1, -1) if summed else g
                for g, summed in zip(gradients, shared, strict=True)
            ],
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.workbench.name!r}, {' '.join(self.tokens)!r})"

    def _whole(self, site: Site) -> Tensor:
        """A site with all its heads."""
        name = site._replace(head=None).name
        if name in self._values:
            return self._values[name]
        if site.part != "head_out" or site.layer is None:
            raise BertologyError(f"This trace did not keep {name}. Add it to `keep`, or leave `keep` out.")
        attention = self.workbench.model.blocks[site.layer - 1].attention
        assert isinstance(attention, Attention)
        return attention.project(self._whole(Site(site.layer, "z")))

    def _gather(self, pattern: str, wholes: list[Tensor]) -> Tensor:
        config = self.workbench.config
        parts = [
            (whole[0] if site.head is None else whole[0, site.head - 1]).float()
            for site, whole in zip(expand(pattern, config), wholes, strict=True)
        ]
        if "*" not in pattern:
            return parts[0]
        stacked = torch.stack(parts)
        return stacked.view(config.layers, config.heads, *stacked.shape[1:]) if pattern.count("*") == 2 else stacked


def forward_pass(
    wb: LoadedModel,
    text: str | Sequence[str],
    pair: str | None = None,
    hooks: Hooks = None,
    *,
    keep: str | Sequence[str] | None = None,
    gradients: bool = False,
) -> ForwardPass:
    """See `Workbench.run`."""
    model, config = wb.model, wb.config
    with collect_notices() as notices, watching_unknown():
        alignment = wb.encode(text, pair)
        note_unknown(wb, [alignment])

    if keep is None:
        kept = [site for site in all_sites(config) if site.part != "head_out"]
    else:
        kept = [site for name in ([keep] if isinstance(keep, str) else keep) for site in expand(name, config)]
    # head_out is worked out from z on demand, which would miss what a hook did to it.
    kept += [site for name, _ in flatten_hooks(hooks) for site in expand(name, config) if site.part == "head_out"]
    recorder = Recorder()
    recorders = {site._replace(head=None).name: recorder for site in kept}
    roots = dict.fromkeys([*recorders, "embed.token"], differentiable) if gradients else {}
    all_hooks = [roots, hooks, roots, recorders]

    batch = wb.tokenizer.batch([alignment], model.device)
    # Not under no_grad: the weights are frozen, so a graph is built only if a hook asks for one.
    with torch.set_grad_enabled(gradients or torch.is_grad_enabled()):
        hidden = model(batch, all_hooks)
        pooled = (
            model.pool(hidden[:, model.summary_positions(batch)[0, 0]], batch, all_hooks) if config.pooler else hidden
        )
        outputs = {name: model.decode(name, pooled if name in POOLED_OUTPUTS else hidden) for name in config.outputs}
        logits = Outputs({name: value[0].float() for name, value in outputs.items()})
    return ForwardPass(wb, alignment, logits, hooks, tuple(notices), recorder.values)


def differentiable(value: Tensor, _: object) -> Tensor:
    """A hook that lets a gradient be taken at its site."""
    return value if value.requires_grad else value.requires_grad_()
