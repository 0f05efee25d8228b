"""The output folder of a fine-tuning run. What it held stays as it was until the new model is whole.

Until then the run lives in the sub-folder `unfinished`, with its record, its log and the state that it resumes from.
"""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bertology.model.checkpoints import Checkpoint, save_checkpoint
from bertology.model.destinations import check_spares
from bertology.model.errors import BertologyError, collect_notices
from bertology.model.finetuning.saves import Saves
from bertology.model.finetuning.trainer import DivergedError
from bertology.model.storage import PathLike, expand_home, replace_file
from bertology.model.swap import swapped
from bertology.model.text.vocabulary import ADDED_TOKEN_FILES
from bertology.model.training.log import LogLine, append_log, read_log, start_log
from bertology.model.training.run import Run, note_other_machine
from bertology.workbench.core.loaded import RECORD_FILE
from bertology.workbench.core.reading import Reading, read_record, write_record

_UNFINISHED = "unfinished"
_STATE = "state.safetensors"
# An overwritten model may have these, and the new one not.
_TOKENIZER_FILES = ("vocab.txt", "vocab.json", "merges.txt", *ADDED_TOKEN_FILES)
_FREE = ("base_model", "base_step", "versions", "dev_records")  # these may change between the start and a resumption
_HASHED = {
    "base_weights": "from another model",
    "train": "on other training data",
    "dev": "with other dev data",
    "inputs": "on other inputs: the tokenizer differs, or the way that the data is read",
}


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    resume: bool = False
    overwrite: bool = False

    @property
    def work(self) -> Run:
        return Run(self.path / _UNFINISHED)

    @property
    def has_model(self) -> bool:
        return (self.path / "config.json").exists()

    @property
    def is_unfinished(self) -> bool:
        return (self.work.folder / RECORD_FILE).is_file()

    @property
    def log(self) -> Path:
        """That of the run which is going on, or else the model's."""
        return self.work.log if self.work.log.is_file() else Run(self.path).log

    def check(self) -> None:
        """A run that was killed before its first save is no obstacle."""
        if self.path.exists() and not self.path.is_dir():
            raise BertologyError(f"{self.path} is a file. Give a folder for the new model.")
        names = {path.name for path in self.path.glob("*") if not path.name.startswith(".") and path.exists()}
        if "run.json" in names or (self.has_model and RECORD_FILE not in names):
            raise BertologyError(
                f"{self.path} holds a model that `finetune` did not write, and never replaces. Give another."
            )
        left = {path.name for path in self.work.folder.glob("[!.]*")}
        if left and not self.is_unfinished:
            raise BertologyError(f"{self.work.folder} was not written by `finetune`, which needs that name. Move it.")
        if self.overwrite or (self.resume and (self.is_unfinished or self.has_model)):
            return
        if _STATE in left:
            raise BertologyError(
                f"{self.path} holds an unfinished run. Go on with it (--resume), start again (--overwrite), "
                "or choose another folder."
            )
        if names - {Run(self.path).log.name, _UNFINISHED}:
            raise BertologyError(
                f"{self.path} already exists and is not empty. Give another folder, or use --overwrite."
            )

    def check_spares(self, data: Iterable[PathLike]) -> None:
        """The files of an earlier run are no data, even where they lie in a folder of it."""
        if not (self.has_model or self.is_unfinished):
            check_spares(Run(self.path).files, data)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other trainers out. If the block fails with nothing to go on from, the folder is as it was before."""
        existed = self.path.exists()
        with Run(self.path).claim():
            self.check()  # again, since another run may have finished meanwhile
            was_unfinished = self.is_unfinished
            try:
                yield
            except BaseException as error:
                # Beside an earlier model even the bare record is kept, since it tells --resume what was meant.
                worth_keeping = was_unfinished or self.has_model or (self.work.folder / _STATE).exists()
                if isinstance(error, DivergedError) or not worth_keeping:
                    with suppress(OSError):
                        self._drop_work()
                        if not existed:
                            (self.path / ".lock").unlink(missing_ok=True)
                            self.path.rmdir()
                raise

    def holds_result(self, reading: Reading, origin: Mapping[str, Any]) -> bool:
        """Whether the run that is to be resumed has finished."""
        if not self.resume or self.is_unfinished or not self.has_model:
            return False
        record = read_record(self.path)
        if self._is_base_of(origin) and self._is_base_of(then := record.get("provenance", {})):
            origin = {**origin, "base_weights": then.get("base_weights")}  # the run replaced what it started from
        difference = _difference(record, reading, origin)
        if difference and not self.overwrite:
            raise BertologyError(f"The model in {self.path} was trained {difference}. Replace it with --overwrite.")
        return not difference

    def begin(
        self, reading: Reading, details: Mapping[str, Any], machine: Mapping[str, Any], save_every: int | None
    ) -> Saves:
        """Take up the unfinished run, with its log cut back to its last save, or record a new one."""
        if self.resume and self.is_unfinished:
            record = read_record(self.work.folder)
            if difference := _difference(record, reading, details["provenance"]):
                raise BertologyError(
                    f"The run in {self.path} was started {difference}. Give --resume the same data and options, "
                    "or start again with --overwrite alone."
                )
            with collect_notices() as notices:
                note_other_machine(record.get("machine", {}), machine)
            said = list(dict.fromkeys([*record.get("notices", ()), *details["notices"], *notices]))
            kept = {name: value for name, value in record.items() if name in ("provenance", "machine", "read")}
            write_record(self.work.folder, reading, {**details, "notices": said, **kept})
            for partial in self.work.folder.glob(".partial-*"):
                partial.unlink()
        else:
            self._drop_work()
            write_record(self.work.folder, reading, {**details, "machine": machine})
        saves = Saves(self.work, save_every)
        rows = [row for row in read_log(self.work.log) if row["step"] <= saves.start.step] if saves.start.step else []
        for log in self._live_logs:
            start_log(log, rows)
        return saves

    def append(self, row: LogLine) -> None:
        for log in self._live_logs:
            append_log(log, row)

    def finish(self, checkpoint: Checkpoint, reading: Reading, details: Mapping[str, Any]) -> None:
        """The model, its record and its log replace the earlier ones at one moment. The run's notices are kept."""
        said = dict.fromkeys([*read_record(self.work.folder)["notices"], *details["notices"]])
        with swapped(self.path, key="config.json", stale=_TOKENIZER_FILES * self.has_model) as staged:
            save_checkpoint(checkpoint, staged)
            write_record(staged, reading, {**details, "notices": list(said)})
            start_log(Run(staged).log, read_log(self.work.log))
        self._drop_work()

    def _is_base_of(self, origin: Mapping[str, Any]) -> bool:
        return "base_model" in origin and expand_home(origin["base_model"]).resolve() == self.path.resolve()

    @property
    def _live_logs(self) -> list[Path]:
        """The log is shown in its final place from the start, unless that of an earlier model is there."""
        return [self.work.log, *[Run(self.path).log] * (not self.has_model)]

    def _drop_work(self) -> None:
        if not self.has_model:
            Run(self.path).log.unlink(missing_ok=True)
        if self.work.folder.exists():  # by a rename, so that no half of it is left. The next claim clears the rest.
            replace_file(self.work.folder, dropped := self.path / f".partial-{_UNFINISHED}")
            shutil.rmtree(dropped)


def _difference(record: Mapping[str, Any], reading: Reading, origin: Mapping[str, Any]) -> str | None:
    """The first way in which this run differs from the recorded one. `inputs` follows from the rest, so is last."""
    then = {**record.get("provenance", {"base_weights": None}), **record["reading"]}
    now = json.loads(json.dumps({**origin, **asdict(reading)}))
    # A folder's hash changes with any file that is put into it, such as a job's log, so what was read settles it.
    reads_the_same = all(then.get(name) == now[name] for name in ("inputs", "dev_records"))
    free = (*_FREE, "train", "dev") if reads_the_same else _FREE
    for name in sorted(now, key=lambda name: name == "inputs"):
        if name not in free and then.get(name, now[name]) != now[name]:
            return _HASHED.get(name, f"with {name} = {then[name]}, not {now[name]}")
    return None
