"""Where a training run keeps the models that it passed through."""

from pathlib import Path

from bertology.model.storage import PathLike, read_json


def snapshot_folder(run: PathLike, step: int) -> Path:
    return Path(run) / "snapshots" / f"step-{step:07d}"


def list_snapshots(run: PathLike) -> dict[int, Path]:
    """A run's snapshots by step, in order. Each is a model folder."""
    folders = (config.parent for config in Path(run).glob("snapshots/step-*/config.json"))
    return dict(sorted((int(step), folder) for folder in folders if (step := folder.name[5:]).isdecimal()))


def step_of(folder: PathLike) -> int | None:
    """The step of one of our trainer's models, without opening its weights."""
    step: int | None = (read_json(Path(folder) / "config.json").get("bertology") or {}).get("step")
    return step
