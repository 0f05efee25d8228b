"""Edge attribution: what each edge adds to a number, to first order, from one backward pass."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from bertology.model.bert import Bert
from bertology.model.circuits.parts import Written, norm_after, output_site, reading
from bertology.model.circuits.wiring import Wiring
from bertology.model.hooks import HookContext, Hooks


def edge_scores(
    model: Bert, read: Callable[[Hooks], Tensor], clean: Written, corrupted: Written, share: float, hooks: Hooks
) -> Tensor:
    """(writers, readers), summed over the batch, whose numbers `read` gives.

    The gradients are taken with the embeddings `share` of the way from the corrupted ones to the clean.
    """
    wiring, here, given = Wiring(model.config.layers, model.config.heads), Written(model, hooks), list[Tensor]()

    def copies(stream: Tensor, stage: int) -> Tensor:
        """One for each reader, so that each has a gradient of its own."""
        given.append(stream.expand(len(wiring.readers[wiring.readers_in(stage)]), *stream.shape))
        return given[-1]

    def embeddings(value: Tensor, _: HookContext) -> Tensor:
        return torch.lerp(corrupted[0], clean[0], share)[0].requires_grad_()

    first: Hooks = [
        reading(model, lambda stage: copies(here.stream(stage), stage)),
        {output_site(model): lambda value, _: copies(value, wiring.last)[0]},
    ]
    with torch.enable_grad():
        number = read([first, here.followed, {"embed.out": embeddings}, here.noting]).sum()
        gradients = torch.autograd.grad(number + 0 * here[0].sum(), given, materialize_grads=True)

    with torch.no_grad():
        # Each writer's change as it arrives at the next readers. There are fewer writers to carry up than readers down.
        changes = gradients[0].new_empty(len(wiring.writers), *gradients[0].shape[1:], dtype=torch.float32)
        scores = changes.new_zeros(wiring.possible.shape)
        for stage, gradient in enumerate(gradients):
            new = wiring.writers_in(stage)
            changes[new] = clean[stage].float() - corrupted[stage].float()
            if norm := norm_after(model, stage):
                _through(norm, here.total(stage).float(), changes[: new.stop])
            products = changes[: new.stop].flatten(1) @ gradient.float().flatten(1).T
            scores[: new.stop, wiring.readers_in(stage + 1)] = products
    return scores.cpu()


def _through(norm: nn.LayerNorm, at: Tensor, changes: Tensor) -> None:
    """Multiply `changes` (writers, batch, tokens, hidden) in place by the norm's Jacobian at `at`."""
    centred = at - at.mean(-1, keepdim=True)
    spread = (centred.square().mean(-1, keepdim=True) + norm.eps).sqrt()
    unit = centred / spread
    along = torch.einsum("wbth,bth->wbt", changes, unit)[..., None] / at.shape[-1]
    changes.sub_(changes.mean(-1, keepdim=True)).addcmul_(along, unit, value=-1).mul_(norm.weight / spread)
