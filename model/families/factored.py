"""Embeddings that are narrower than the blocks, as ALBERT and the smaller ELECTRAs have them."""

from torch import Tensor

from bertology.model.config import BertConfig
from bertology.model.layers import Embeddings, Linear


class FactoredEmbeddings(Embeddings):
    def __init__(self, config: BertConfig) -> None:
        super().__init__(config)
        self.projection = Linear(config.embedding_size, config.hidden)

    def finish(self, x: Tensor) -> Tensor:
        widened: Tensor = self.projection(super().finish(x))  # (batch, tokens, embedding size -> hidden)
        return widened
