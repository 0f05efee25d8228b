"""The block of ModernBERT and GPT-2."""

from torch import Tensor

from bertology.model.hooks import Tap
from bertology.model.layers import Block, take
from bertology.model.sight import Sight


class PreNormBlock(Block):
    """Each half reads a normalised copy of the stream and adds to it, so the stream itself is a plain sum."""

    def forward(self, x: Tensor, sight: Sight, tap: Tap, queries: Tensor | None = None) -> Tensor:
        x = tap("in", x)
        attended = tap("attn_out", self.attention_drop(self.attention(self.attention_norm(x), sight, tap, queries)))
        x = tap("mid", attended + (x if queries is None else take(x, queries)))
        return tap("out", tap("mlp_out", self.feed_forward(self.mlp_norm(x), tap)) + x)
