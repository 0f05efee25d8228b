"""`bertology heads`: what each attention head does over a corpus."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bertology.workbench.cli import options

if TYPE_CHECKING:
    import pandas as pd

commands = typer.Typer()

Table = Literal["relations", "statistics", "clusters", "coreference"]

_TAKEN_BY = {
    "test": ("relations", "coreference"),
    "every_head": ("relations", "coreference"),
    "pairs": ("statistics", "clusters"),
    "max_length": ("statistics", "clusters"),
    "clusters": ("clusters",),
}


@commands.command()
def heads(
    model: options.Model,
    data: Annotated[
        str,
        typer.Argument(metavar="DATA", help="A treebank, GAP or any corpus: a file, a folder or a data set's name."),
    ],
    table: Annotated[
        Table | None,
        typer.Option(help="By default relations for a treebank, coreference for GAP, and statistics for other text."),
    ] = None,
    test: Annotated[str | None, typer.Option(help="Choose heads on DATA and score them on this.")] = None,
    every_head: Annotated[bool, typer.Option("--every-head", help="Print every head's accuracy.")] = False,
    pairs: Annotated[bool, typer.Option("--pairs", help="Read the lines two by two, as pairs of texts.")] = False,
    max_length: Annotated[int | None, typer.Option(help="Tokens in an input. By default all that fit.")] = None,
    clusters: Annotated[int | None, typer.Option(help="How many clusters. By default up to 6.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Read only the first so many texts.")] = None,
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Find what each attention head does over a corpus. The result is also saved in the workspace."""
    from bertology.model.errors import BertologyError
    from bertology.workbench import attention
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.cli.output import print_frame
    from bertology.workbench.cli.saving import save_all

    name = table or _table_for(data)
    given: dict[str, Any] = {"test": test, "max_length": max_length, "clusters": clusters}
    given |= {"pairs": pairs or None, "every_head": every_head or None}
    settings = {flag: value for flag, value in given.items() if value is not None}
    for flag in settings:
        if name not in _TAKEN_BY[flag]:
            tables = " or ".join(_TAKEN_BY[flag])
            raise BertologyError(f"--{flag.replace('_', '-')} goes with --table {tables}, and this table is {name}.")
    settings.pop("every_head", None)

    analyse = getattr(attention, f"head_{name}")
    result = analyse(load(model, device, precision), data, limit=limit, hooks=ablation(ablate), **settings)
    frame = result.every_head if every_head else result.frame
    is_best = isinstance(result, attention.HeadRelations) and not every_head
    print_frame(frame, format, _side_by_side(frame) if is_best else frame.drop(columns="model"))
    save_all(result, output, f"heads-{name}")


def _table_for(data: str) -> str:
    from bertology.workbench.data import resolve
    from bertology.workbench.data.conllu import is_conllu
    from bertology.workbench.data.text import first_lines, suffix

    paths = resolve(data, split="dev")
    texts = [path for path in paths[:20] if suffix(path) not in (".xlsx", ".parquet")]
    if any(map(is_conllu, texts)):
        return "relations"
    is_gap = any("pronoun-offset" in line.lower() for path in texts for line in first_lines(path)[:1])
    return "coreference" if is_gap else "statistics"


def _side_by_side(frame: "pd.DataFrame") -> "pd.DataFrame":
    """One line a relation, with both directions."""
    table = frame.iloc[::2][["relation", "count"]].reset_index(drop=True)
    for direction, rows in frame.groupby("direction", sort=False):
        table[direction] = [
            f"{f'{layer}-{head}':<6}{accuracy:.3f}"
            for layer, head, accuracy in zip(rows["layer"], rows["head"], rows["accuracy"], strict=True)
        ]
    rules = frame.iloc[::2][["baseline_rule", "baseline"]].itertuples(index=False)
    return table.assign(baseline=[f"{rule}  {accuracy:.3f}" for rule, accuracy in rules])
