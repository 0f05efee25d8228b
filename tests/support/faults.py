import resource
from contextlib import contextmanager


@contextmanager
def full_disk(room):
    """The kernel refuses to let any file grow beyond `room` bytes, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
