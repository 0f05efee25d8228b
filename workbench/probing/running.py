"""`probe`: from a model and labelled files to a report."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from bertology.model.errors import BertologyError, collect_notices, notify
from bertology.model.hooks import Hooks
from bertology.model.progress import track
from bertology.model.sites import Site, hidden_site, parse_layers
from bertology.model.snapshots import list_snapshots
from bertology.model.storage import PathLike, expand_home
from bertology.probes.activations.extract import vector_sites
from bertology.workbench.data import Sources
from bertology.workbench.probing.datasets import ALIASES, TEXT_TASKS, check_task, note_overlap, read_dataset
from bertology.workbench.probing.report import ProbeReport
from bertology.workbench.probing.settings import Settings, parse_controls
from bertology.workbench.workspace import find_model

if TYPE_CHECKING:
    from bertology.workbench.core import Workbench
    from bertology.workbench.probing.study import Outcomes, Study

Model: TypeAlias = "Workbench | PathLike"


def probe(
    model: "Model | Sequence[Model]",
    task: str,
    *,
    train: Sources,
    test: Sources | None = None,
    probe: Any = "linear",
    layers: str | Iterable[int] | None = None,
    sites: str | Sequence[str] | None = None,
    pooling: str = "mean",
    controls: str | Iterable[str] = "all",
    description_length: bool = False,
    C: float | None = None,
    rank: int = 128,
    seed: int = 0,
    seeds: int | None = None,
    snapshots: bool = False,
    labelled_only: bool = False,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    hooks: Hooks = None,
    cache: bool = True,
    device: str | None = None,
    precision: str = "float32",
) -> ProbeReport:
    """Fit a probe at each layer on `train`, and score it on `test` beside its baselines and controls.

    model: a workbench, a Hub name or a folder, or a list of them. With `snapshots`, every snapshot of a run.
    task: a column or feature of a treebank (`upos`, `Number`), `bio`, `depth`, `distance`, `arc-label`,
        `arc-presence`, `entity`, `coreference`, `senses`, `sentence-class`, `sentence-number`, or a GLUE task.
    test: by default a fifth of `train`, split off by document or sentence.
    probe: `linear`, `ridge`, `mlp`, `structural`, `cosine`, `mix`, or any scikit-learn estimator.
    sites: hook sites such as `layer.*.head.*.z`, in place of the hidden states; `layers` narrows them.
    controls: `all`, `none`, or some of `control-task` and `random-weights`. Baselines are always given.
    C: the inverse strength of a linear probe's penalty. By default it is chosen on held-out training data.
    seeds: how many fits, from `seed` up. By default three where the fit is random, and else one.
    device, precision: for the models that are given by name.
    """
    # These bring scikit-learn and scipy, which a workbench that never probes should not wait for.
    from bertology.workbench.probing.gathering import Gathering
    from bertology.workbench.probing.study import Study

    task = ALIASES.get(task, task)
    layers = layers if layers is None or isinstance(layers, str) else list(layers)
    columns = {"text_column": text_column, "pair_column": pair_column, "label_column": label_column}
    settings = Settings(
        probe=probe,
        pooling=pooling,
        controls=parse_controls(controls),
        description_length=description_length,
        C=C,
        rank=rank,
        seed=seed,
        seed_count=seeds,
    )
    check_task(task, settings, columns, labelled_only)
    with collect_notices() as notices:
        dataset, origin = read_dataset(task, train, test, columns, labelled_only, seed)
        gathering = Gathering()
        for name, wb in _models(model, snapshots, device, precision):
            chosen = choose_sites(wb, task, layers, sites)
            fitted, scored = dataset.items(wb, settings)
            note_overlap(fitted, scored)
            study = Study(
                wb=wb,
                dataset=dataset,
                train=fitted,
                test=scored,
                sites=chosen,
                settings=settings,
                hooks=hooks,
                cache=cache,
            )
            gathering.check_new(name, wb.step)
            gathering.add(name, study, run_study(study))
        return gathering.report(study, {**origin, **columns, "labelled_only": labelled_only}, notices)


def run_study(study: "Study") -> "Outcomes":
    if study.settings.probe == "structural":
        from bertology.workbench.probing.trees import probe_trees

        return probe_trees(study)
    from bertology.workbench.probing.labels import probe_labels
    from bertology.workbench.probing.mixing import probe_mix

    return probe_mix(study) if study.settings.probe == "mix" else probe_labels(study)


def _models(
    models: "Model | Sequence[Model]", snapshots: bool, device: str | None, precision: str
) -> Iterator[tuple[str, "Workbench"]]:
    """Each model with the name that its rows carry, loaded only when its turn comes."""
    from bertology.workbench.core import Workbench

    listed = [models] if isinstance(models, str | os.PathLike | Workbench) else list(models)
    if not listed:
        raise BertologyError("No model was given.")
    for model in listed:
        wb = model if isinstance(model, Workbench) else Workbench.load(model, device=device, precision=precision)
        if snapshots:
            folders = list_snapshots(expand_home(find_model(wb.name)))
            if not folders:
                raise BertologyError(f"{wb.name} has no snapshots. A run of `bertology pretrain` keeps them.")
            dtype = str(wb.model.dtype).removeprefix("torch.")
            for step in track([step for step in folders if step != wb.step], "Snapshots"):
                yield wb.name, Workbench.load(folders[step], device=str(wb.model.device), precision=dtype)
        yield wb.name, wb


def choose_sites(
    wb: "Workbench", task: str, layers: str | list[int] | None, sites: str | Sequence[str] | None
) -> list[Site]:
    numbers = parse_layers(layers, wb.config.layers)
    if sites is None:
        return vector_sites(wb.checkpoint, [hidden_site(layer) for layer in numbers])
    patterns = [name.strip() for name in sites.split(",")] if isinstance(sites, str) else sites
    found = [site for site in vector_sites(wb.checkpoint, patterns) if site.layer is None or site.layer in numbers]
    if not found:
        raise BertologyError(f"None of the sites {', '.join(patterns)} is in the layers {layers}.")
    if task not in TEXT_TASKS and any(site.layer is None for site in found):
        notify("The site pooled has one vector a text, so every word of a text gets the same one.")
    return found
