"""The output folder of a fine-tuning run. What it held stays as it was until the new model is whole."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bertology.model.errors import BertologyError
from bertology.model.storage import write_bytes
from bertology.model.training.log import start_log
from bertology.model.training.run import Run
from bertology.workbench.core.loaded import RECORD_FILE


def check_free(folder: Path, overwrite: bool) -> None:
    """A log with no model is what a killed run leaves, and is no obstacle."""
    if folder.exists() and not folder.is_dir():
        raise BertologyError(f"{folder} is a file. Give a folder for the new model.")
    names = {path.name for path in folder.glob("*") if not path.name.startswith(".")} - {Run(folder).log.name}
    if "run.json" in names or ("config.json" in names and RECORD_FILE not in names):
        raise BertologyError(f"{folder} holds a model that `finetune` did not write, and never replaces. Give another.")
    if names and not overwrite:
        raise BertologyError(f"{folder} already exists and is not empty. Give another folder, or use --overwrite.")


@contextmanager
def claimed(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Keep other trainers out, and yield the path of a new metrics log. If the block fails, the log is undone."""
    run, existed = Run(folder), folder.exists()
    with run.claim():
        check_free(folder, overwrite)  # again, since another run may have finished meanwhile
        earlier = run.log.read_bytes() if run.log.is_file() else None
        start_log(run.log)
        try:
            yield run.log
        except BaseException:
            if earlier is None:
                run.log.unlink(missing_ok=True)
            else:
                write_bytes(run.log, earlier)
            if not existed:
                with suppress(OSError):
                    (folder / ".lock").unlink(missing_ok=True)
                    folder.rmdir()
            raise
