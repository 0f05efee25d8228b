"""Keeps the memory of one batch's activations for the next.

glibc hands freed blocks of some megabytes back to the system, and the next batch then faults in every page again. On a
virtual machine that takes up to a fifth of a pass.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_MOST_KEPT = 2**30  # bytes, at the top of the heap
_LARGEST_BLOCK = 2**25  # in the heap, where it may leave a hole; glibc goes up to this by itself
_USERS_OWN = ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES")


@cache
def keep_freed_memory() -> ctypes.CDLL | None:
    """For the whole process. Gives the C library, or None where it is another or the user has set it up."""
    if platform.libc_ver()[0] != "glibc" or any(map(os.getenv, _USERS_OWN)):
        return None
    library = ctypes.CDLL(None)
    library.mallopt(_MMAP_THRESHOLD, _LARGEST_BLOCK)
    library.mallopt(_TRIM_THRESHOLD, _MOST_KEPT)
    return library


@contextmanager
def keeping_all_memory() -> Iterator[None]:
    """For a training loop, whose every step frees gigabytes. All is handed back at the end."""
    if library := keep_freed_memory():
        library.mallopt(_TRIM_THRESHOLD, -1)
        library.mallopt(_MMAP_THRESHOLD, 2**27)  # for logits and the embeddings' gradient; older versions refuse it
    try:
        yield
    finally:
        if library:
            library.mallopt(_TRIM_THRESHOLD, _MOST_KEPT)
            library.mallopt(_MMAP_THRESHOLD, _LARGEST_BLOCK)
            library.malloc_trim(0)
