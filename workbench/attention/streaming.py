"""A corpus goes through the model a few hundred texts at a time, and each layer's attention is used and let go."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import torch
from torch import Tensor

from bertology.model.errors import BertologyError
from bertology.model.hooks import HookContext, Hooks, Recorder
from bertology.model.progress import report
from bertology.model.text.alignment import Alignment
from bertology.model.text.batch import TOKEN_BUDGET, Batch, plan_batches
from bertology.workbench.data import Source

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench

Record = TypeVar("Record")
Extra = TypeVar("Extra")

_RECORDS_AT_ONCE = 512  # enough to find batches of one length among them


@dataclass
class Stream(Generic[Record]):
    """Records from a file or from memory, to be gone through once."""

    records: Iterator[Record]
    total: int | None
    name: str | None

    def __post_init__(self) -> None:
        self._digest = hashlib.sha256()

    @classmethod
    def open(
        cls, data: Source | Iterable[Record], read: Callable[[Source], Iterable[Record]], limit: int | None
    ) -> "Stream[Record]":
        if limit is not None and limit < 1:
            raise BertologyError(f"The limit must be 1 or more, not {limit}.")
        if isinstance(data, str | os.PathLike):
            # Reading twice costs little beside the model, and finds a fault in the last line before the long work.
            total = sum(1 for _ in islice(read(data), limit))
            return cls(islice(read(data), limit), total, os.fspath(data))
        return cls(islice(data, limit), min(len(data), limit or len(data)) if isinstance(data, Sized) else None, None)

    @property
    def identity(self) -> dict[str, Any]:
        """For provenance, once the batches have been read."""
        return {"source": self.name, "hash": self._digest.hexdigest()}

    def batches(
        self,
        wb: "Workbench",
        encode: Callable[[list[Record]], list[tuple[Alignment, Extra]]],
        budget: int = TOKEN_BUDGET,
    ) -> Iterator[tuple[Batch, list[Extra]]]:
        """Padded batches of what `encode` makes of the records, each text with whatever goes along with it."""
        done = 0
        while records := list(islice(self.records, _RECORDS_AT_ONCE)):
            items = encode(records)
            self._digest.update(repr([(text.texts, extra) for text, extra in items]).encode())
            lengths, read = [len(text) for text, _ in items], 0
            for chosen in plan_batches(lengths, budget):
                report("Reading attention", done + len(records) * read / sum(lengths), self._goal(done, records))
                texts, extras = zip(*(items[index] for index in chosen), strict=True)
                yield wb.tokenizer.batch(texts, wb.model.device), list(extras)
                read += sum(map(len, texts))
            done += len(records)
        report("Reading attention", done, done)

    def _goal(self, done: int, records: list[Record]) -> int:
        return self.total or done + len(records)


class _Watcher(Recorder):
    """Looks at a value and keeps nothing. As a `Recorder` it promises not to edit, and is spared a copy."""

    def __init__(self, look: Callable[[int, Tensor], None]) -> None:
        super().__init__()
        self._look = look

    def __call__(self, value: Tensor, context: HookContext) -> None:
        assert context.layer is not None
        if value.sum().isnan():
            raise BertologyError(f"The attention of layer {context.layer} holds NaN. Check the weights and the hooks.")
        self._look(context.layer - 1, value.float())


@torch.no_grad()
def watch_attention(wb: "Workbench", batch: Batch, hooks: Hooks, look: Callable[[int, Tensor], None]) -> None:
    """Run a batch, calling `look(layer index, pattern)` with each layer's (batch, heads, query, key)."""
    wb.model(batch, [hooks, {"layer.*.pattern": _Watcher(look)}])
