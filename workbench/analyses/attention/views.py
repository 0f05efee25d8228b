"""Three readings of one trace's attention. None of them runs the model again."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from bertology.model.errors import BertologyError, check_choice, notify
from bertology.model.hooks import flatten_hooks
from bertology.model.kernels import linear
from bertology.model.layers import Attention
from bertology.model.sites import Head, Heads, Site, expand
from bertology.model.text.alignment import Alignment
from bertology.probes.attention.axes import Axis, units_of
from bertology.workbench.analyses.attention.maps import VIEWS, AttentionMap
from bertology.workbench.core.declaration import recorded
from bertology.workbench.core.forward import ForwardPass

BLOCKS = ("AA", "AB", "BA", "BB")


@recorded
@torch.no_grad()
def attention_map(
    trace: ForwardPass,
    heads: Heads = "all",
    *,
    words: bool = False,
    view: str = "raw",
    hide_special: bool = False,
    renormalise: bool = False,
    block: str | None = None,
    tokens: range | None = None,
    average: bool = False,
) -> AttentionMap:
    """The attention of some heads, such as `8-11`, `8-11,7-6`, `8-*` or `all`.

    `view="norm"` weighs it by the length of each key's projected value (Kobayashi et al. 2020). `view="rollout"`
    follows it down to the input through the mean head of each layer below (Abnar and Zuidema 2020).
    `block="AB"` keeps queries of text A and keys of text B; `tokens` keeps a range of token positions.
    `renormalise` makes each row sum to 1 over the keys shown. `average` takes the mean of each layer's heads.
    """
    check_choice("attention view", view, VIEWS)
    wb, alignment = trace.workbench, trace.alignment
    if not (chosen := wb.parse_heads(heads)):
        raise BertologyError("No heads were given.")
    queries, keys = _shown(alignment, words, hide_special, block, tokens)
    rows, columns = (torch.tensor([unit.position for unit in axis]) for axis in (queries, keys))

    by_layer = {layer: [head for head in chosen if head.layer == layer] for layer in sorted({h.layer for h in chosen})}
    groups = list(by_layer.values()) if average else [[head] for head in chosen]
    weights = np.empty((len(groups), len(queries), len(keys)), np.float32)
    for layer, maps in _layer_maps(trace, by_layer, view):  # a layer at a time, so only the result is ever whole
        maps = maps.mean(0, keepdim=True) if average else maps
        maps = (alignment.merge_attention(maps) if words else maps).cpu()
        if maps.shape[1:] != weights.shape[1:]:
            maps = maps.index_select(1, rows).index_select(2, columns)
        if renormalise:
            totals = maps.sum(-1, keepdim=True)
            maps = maps / totals.masked_fill(totals == 0, 1.0)
        weights[[at for at, group in enumerate(groups) if group[0].layer == layer]] = maps.numpy()

    _note_switched_off(trace, chosen, view)
    return AttentionMap(
        weights=weights,
        heads=tuple(_name(group, wb.config.heads) for group in groups),
        query_units=queries,
        key_units=keys,
        texts=alignment.texts,
        view=view,
        words=words,
        special_hidden=hide_special,
        renormalised=renormalise,
        provenance={"tokens": tokens and [tokens.start, tokens.stop, tokens.step]},
    )


def is_hooked(trace: ForwardPass, heads: Sequence[Head], *parts: str) -> bool:
    """Whether one of the trace's hooks acts on these parts of any of these heads."""
    sites = (site for name, _ in flatten_hooks(trace.hooks) for site in expand(name, trace.workbench.config))
    return any(
        site.part in parts and site.layer == head.layer and site.head in (None, head.head)
        for site in sites
        for head in heads
    )


def _note_switched_off(trace: ForwardPass, chosen: list[Head], view: str) -> None:
    """These views claim to show what a head passes on, but an ablation acts after the sites that they read."""
    top = max(chosen).layer
    below = [head for head in trace.workbench.parse_heads("all") if head.layer < top] if view == "rollout" else []
    if view != "raw" and is_hooked(trace, chosen + below, "z", "head_out", "attn_out"):
        notify(f"A hook acts on the output of a head in this {view} view, which shows the head as it was before that.")


def _layer_maps(trace: ForwardPass, by_layer: dict[int, list[Head]], view: str) -> Iterator[tuple[int, Tensor]]:
    """Each layer with the maps of its chosen heads: (heads, query, key)."""
    flow: Tensor | None = None  # the rollout of the layers below: (token, input token)
    for layer in range(1, max(by_layer) + 1) if view == "rollout" else by_layer:
        pattern = trace[Site(layer, "pattern").name]
        if layer in by_layer:
            indices = [head.indices[1] for head in by_layer[layer]]
            maps = pattern[indices]
            if view == "norm":
                maps = maps.abs_() * _value_norms(trace, layer)[indices, None, :]
            yield layer, _roll(maps, flow) if view == "rollout" else maps
        if view == "rollout":
            flow = _roll(pattern.mean(0), flow)


def _value_norms(trace: ForwardPass, layer: int) -> Tensor:
    """The length of each token's value after the head's output projection (Kobayashi et al. 2020): (heads, tokens).

    |v W|² = v (W Wᵀ) vᵀ, and W Wᵀ is only head size by head size.
    """
    attention = trace.workbench.model.blocks[layer - 1].attention
    assert isinstance(attention, Attention)
    values = trace[Site(layer, "v").name]
    projection = attention.out.weight.float().T.unflatten(0, (len(values), -1))  # (heads, head size, hidden)
    return torch.sqrt(((values @ (projection @ projection.mT)) * values).sum(-1).clamp_min(0))


def _roll(attention: Tensor, flow: Tensor | None) -> Tensor:
    """One step of rollout (Abnar and Zuidema 2020): half of a token goes through attention and half round it."""
    if flow is None:
        return (attention + torch.eye(attention.shape[-1], device=attention.device)) / 2
    return (linear(attention, flow.T) + flow) / 2


def _shown(
    alignment: Alignment, words: bool, hide_special: bool, block: str | None, tokens: range | None
) -> tuple[Axis, Axis]:
    units = units_of(alignment, words)
    if tokens is not None:
        if not isinstance(tokens, range) or not tokens or min(tokens) < 0 or max(tokens) >= len(alignment):
            raise BertologyError(f"tokens must be a range within range({len(alignment)}), not {tokens!r}.")
        touched = {alignment.word_of[at] if words else at for at in tokens}
        units = tuple(unit for unit in units if unit.position in touched)
    queries = keys = tuple(unit for unit in units if not (hide_special and unit.special))
    if block is not None:
        check_choice("block", block, BLOCKS)
        if len(alignment.texts) == 1 and block != "AA":
            raise BertologyError(f"Block {block} needs a pair of texts; this trace has one.")
        queries, keys = (tuple(unit for unit in keys if "AB"[unit.segment] == side) for side in block)
    if not (queries and keys):
        raise BertologyError("No token is left to show. Show the special tokens, or choose other tokens.")
    return queries, keys


def _name(group: Sequence[Head], per_layer: int) -> str:
    """`8-11`; for a mean, `8-*` or `8-10+11`."""
    heads = "*" if len(group) == per_layer > 1 else "+".join(str(head.head) for head in group)
    return f"{group[0].layer}-{heads}"
