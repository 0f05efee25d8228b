"""`bertology probe` and `bertology cache`."""

import re
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bertology.workbench.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from bertology.workbench.probing import ProbeReport

commands = typer.Typer()

_TASK = (
    "A treebank's column or feature (upos, xpos, deprel, Number, ...), bio, depth, distance, arc-label, arc-presence, "
    "entity, coreference, senses, sentence-class, sentence-number, or a GLUE task such as sst2."
)
_SHOWN_MISTAKES = 30


@commands.command()
def probe(
    model: options.Model,
    task: Annotated[str, typer.Option(help=_TASK)],
    train: Annotated[list[str], typer.Option(help="A file, folder or data set to fit on. May be repeated.")],
    test: Annotated[list[str] | None, typer.Option(help="What to score on. By default a fifth of --train.")] = None,
    probe: Annotated[
        Literal["linear", "ridge", "mlp", "structural", "cosine", "mix"], typer.Option(help="The kind of probe.")
    ] = "linear",
    layers: Annotated[str | None, typer.Option(help="Such as 0,7 or 4-8; 0 is the embeddings. By default all.")] = None,
    site: Annotated[
        list[str] | None, typer.Option(help="A hook site in place of the hidden states, such as 'layer.*.head.*.z'.")
    ] = None,
    pooling: Annotated[
        Literal["mean", "first", "last", "cls"], typer.Option(help="Of a word's pieces; for whole texts, mean or cls.")
    ] = "mean",
    controls: Annotated[str, typer.Option(help="all, none, control-task or random-weights.")] = "all",
    description_length: Annotated[
        bool, typer.Option("--description-length", help="Also measure the online code length.")
    ] = False,
    C: Annotated[
        float | None, typer.Option("--C", help="Inverse penalty. By default chosen on held-out training data.")
    ] = None,
    rank: Annotated[int, typer.Option(help="Of a structural probe.")] = 128,
    seed: options.Seed = 0,
    seeds: Annotated[int | None, typer.Option(help="How many fits. By default 3 where the fit is random.")] = None,
    snapshots: Annotated[bool, typer.Option("--snapshots", help="Probe every snapshot of the run.")] = False,
    labelled_only: Annotated[
        bool, typer.Option("--labelled-only", help="Leave out the words that lack the feature.")
    ] = False,
    text_column: Annotated[str | None, typer.Option(help="Of a table, by name or by number from 1.")] = None,
    pair_column: Annotated[str | None, typer.Option(help="The second text's column.")] = None,
    label_column: Annotated[str | None, typer.Option(help="The label's column.")] = None,
    ablate: options.Ablate = None,
    show: Annotated[
        Literal["scores", "classes", "confusion", "mistakes"],
        typer.Option(help="Which table is printed. All but the scores are of the best site."),
    ] = "scores",
    figure: Annotated[
        str | None, typer.Option(help="What -o draws: curves, heads, steps, bars, mix, confusion or classes.")
    ] = None,
    save: Annotated[bool, typer.Option(help="Keep the report in the workspace, where the app lists it.")] = True,
    cache: Annotated[bool, typer.Option(help="Keep the activations on disk for the next run.")] = True,
    output: options.Output = None,
    format: options.Format = "table",
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Fit a probe at every layer, with baselines and controls."""
    from bertology.model.errors import check_choice
    from bertology.workbench import probing
    from bertology.workbench.cli.loading import ablation
    from bertology.workbench.cli.saving import save_all

    check_choice("figure", figure or "auto", probing.ProbeReport.kinds)
    report = probing.probe(
        model,
        task,
        train=train[0] if len(train) == 1 else train,
        test=test[0] if test and len(test) == 1 else test or None,
        probe=probe,
        layers=layers,
        sites=",".join(site) if site else None,
        pooling=pooling,
        controls=controls,
        description_length=description_length,
        C=C,
        rank=rank,
        seed=seed,
        seeds=seeds,
        snapshots=snapshots,
        labelled_only=labelled_only,
        text_column=text_column,
        pair_column=pair_column,
        label_column=label_column,
        hooks=ablation(ablate),
        cache=cache,
        device=device,
        precision=precision,
    )
    try:
        _print(report, show, format)
    finally:  # a table that this task lacks, or a closed pipe, must not lose the work
        paths = output or []
        whole = [path for path in paths if path.suffix.lower() in (".json", ".parquet")]
        if save or whole:
            save_all(report, whole, re.sub(r"\W+", "-", f"{report.task}-{report.probe}"))
    for path in (path for path in paths if path not in whole):
        print(
            f"Saved {report.save(path, None if path.suffix.lower() in ('.csv', '.tex') else figure)}", file=sys.stderr
        )


@commands.command()
def cache(
    action: Annotated[Literal["show", "clear"], typer.Argument(help="clear removes every entry.")] = "show",
) -> None:
    """Show the size of the activation cache, or clear it."""
    from bertology.probes.activations.cache import cache_folder, cache_limit, cache_size, clear_cache

    if action == "clear":
        print(f"Freed {_size(clear_cache())} in {cache_folder()}")
    else:
        print(f"{_size(cache_size())} of at most {_size(cache_limit())} in {cache_folder()}")


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def _print(report: "ProbeReport", show: str, format: str) -> None:
    from bertology.workbench.cli.output import print_frame

    if show == "scores" and format == "table":
        return _print_scores(report)
    if show == "scores":
        return print_frame(report.frame, format)
    best = report.choose()
    step = f" of step {best['step']}" * (report.rows["step"].nunique() > 1)
    print(f"At {best['site']}{step}, the site with the best {report.metric}:", file=sys.stderr)
    if show == "classes":
        return print_frame(report.class_scores(), format)
    if show == "confusion":
        counts = report.confusion()
        tidy = counts.melt(ignore_index=False, value_name="count").reset_index()
        return print_frame(tidy, format, counts.rename_axis(index="gold \\ predicted", columns=None).reset_index())
    mistakes = report.mistakes()
    print_frame(mistakes, format, mistakes[:_SHOWN_MISTAKES].drop(columns="source").assign(text=_shortened))
    if format == "table" and len(mistakes) > _SHOWN_MISTAKES:
        print(f"The first {_SHOWN_MISTAKES} of {len(mistakes)}. --format csv prints all.", file=sys.stderr)


def _shortened(table: "pd.DataFrame") -> "pd.Series[str]":
    return table["text"].map(lambda text: text if len(text) <= 70 else f"{text[:67]}...")


def _with_two_header_lines(table: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    header = pd.MultiIndex.from_tuples([name.rpartition("_")[::2] for name in table.columns])
    return table.set_axis(header, axis="columns")


def _print_scores(report: "ProbeReport") -> None:
    """Sites by metrics, narrow enough for a terminal. What is the same for every site goes underneath."""
    import pandas as pd

    from bertology.workbench.cli.output import print_frame
    from bertology.workbench.probing.drawing import REFERENCES, summarise

    rows, metric = report.rows, report.metric
    rows = rows[
        ~rows["metric"].str.startswith("random_") | rows["metric"].isin([f"random_{metric}", "random_compression"])
    ]
    fixed = tuple(f"{prefix}_" for prefix in REFERENCES if prefix not in ("random", "control"))
    is_baseline = rows["metric"].str.startswith(fixed)
    for _, part in rows[~is_baseline].groupby(rows["site"] == "mix"):
        table = summarise(part)
        if metric in table:
            headline = part[part["metric"] == metric]
            low, high = (summarise(headline.assign(value=headline[end]))[metric] for end in ("low", "high"))
            table.insert(list(table).index(metric) + 1, "±95%", (high - low) / 2)
        for name, form in (("penalty_c", "{:.2g}"), ("description_length", "{:.0f}")):
            if name in table:
                table[name] = table[name].map(form.format)
        with pd.option_context("display.multi_sparse", False):
            print_frame(_with_two_header_lines(table), "table")
        print()
    baselines = rows[is_baseline].groupby("metric", sort=False)["value"].mean()
    print_frame(baselines.rename_axis("baseline").reset_index(), "table")
    if len(seeds := rows["seed"].unique()) > 1:
        print(f"Means of {len(seeds)} seeds. --format csv prints each.", file=sys.stderr)
