"""The processes of a run: one, or those that `torchrun` started."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as distributed

from bertology.model.devices import pick_device
from bertology.model.errors import BertologyError

_PATIENCE = timedelta(hours=12)  # the others wait while the first process prepares a large corpus


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        """The one that writes."""
        return self.rank == 0

    def total(self, values: Sequence[float]) -> list[float]:
        """Each value, summed over the processes."""
        if self.count == 1:
            return list(values)
        summed = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(summed)
        return summed.tolist()

    def in_first(self, work: Callable[[], object]) -> None:
        """Run `work` in the first process while the others wait. If it refuses, they all do."""
        try:
            if self.is_first:
                work()
        except BertologyError:
            self.total([1])
            raise
        if self.total([0]) != [0]:
            raise BertologyError(f"Process {self.rank} stops, because the first process has.")


def is_first_process() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) == 1 or int(os.environ.get("RANK", 0)) == 0


@contextmanager
def join(device: str | None = None) -> Iterator[Processes]:
    """Join the group that the environment describes, if any: by NCCL on CUDA, else by gloo on the CPU."""
    where = pick_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(where)
        return
    if where.type == "cuda":
        where = pick_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
        torch.cuda.set_device(where)
    else:
        where = torch.device("cpu")
    if ours := not distributed.is_initialized():
        distributed.init_process_group("nccl" if where.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Processes(where, distributed.get_rank(), distributed.get_world_size())
    finally:
        if ours:
            distributed.destroy_process_group()
