"""`bertology intervene`, `ablate`, `patch`, `importance` and `prune`."""

from typing import Annotated, Any, Literal

import typer

from bertology.workbench.cli import explaining, options

commands = typer.Typer()

LabelledData = Annotated[
    str,
    typer.Argument(metavar="DATA", help="The task's labelled data; for a pretrained model, minimal pairs or any text."),
]


@commands.command()
def intervene(
    model: options.Model,
    text: options.Text,
    heads: Annotated[str | None, typer.Option(help="Heads to ablate, such as 8-11,7-6.")] = None,
    neurons: Annotated[str | None, typer.Option(help="Neurons to ablate, as layer:neuron, such as 8:1203.")] = None,
    layers: Annotated[str | None, typer.Option(help="Layers to ablate: 8, 9-12, 8:attention or 8:mlp.")] = None,
    dimensions: Annotated[str | None, typer.Option(help="Hidden dimensions to ablate: 308,381 or 8:308.")] = None,
    reference: explaining.Reference = None,
    cut: Annotated[str | None, typer.Option(help="Attention edges to cut, as query:key, or left or right.")] = None,
    cut_of: Annotated[
        str | None, typer.Option(help="Cut left or right of this token only: [MASK] or a position.")
    ] = None,
    cut_heads: Annotated[str, typer.Option(help="The heads in which to cut.")] = "all",
    pair: options.Pair = None,
    target: explaining.Target = None,
    foil: explaining.Foil = None,
    choices: explaining.Choices = None,
    position: explaining.Position = None,
    word: explaining.Word = None,
    output_head: explaining.OutputHead = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Ablate parts of a model or cut its attention, and see one prediction move."""
    from bertology.model.errors import BertologyError
    from bertology.workbench import interventions
    from bertology.workbench.cli.loading import load

    parts: dict[str, Any] = {"heads": heads, "neurons": neurons, "layers": layers, "dimensions": dimensions}
    if not (cut or any(parts.values())):
        raise BertologyError("Name what to change: --heads, --neurons, --layers, --dimensions or --cut.")
    if not cut and (cut_of or cut_heads != "all"):
        raise BertologyError("--cut-of and --cut-heads go with --cut.")
    asked = explaining.asked(pair, choices, target, foil, position, word, output_head)
    wb, hooks = load(model, device, precision), []
    if reference:
        hooks.append(interventions.mean_ablate(wb, reference=reference, **parts))
    elif any(parts.values()):
        hooks.append(interventions.ablate(**parts))
    if cut:
        edges, side = (None, cut) if cut in ("left", "right") else (cut, None)
        of = int(cut_of) if cut_of and cut_of.isdecimal() else cut_of
        hooks.append(interventions.cut(edges, context=side, of=of, heads=cut_heads))
    result = interventions.intervene(wb, text, hooks, **asked)
    explaining.show(result, format, output, result.frame)


@commands.command()
def ablate(
    model: options.Model,
    text: explaining.OptionalText = None,
    data: explaining.Data = None,
    pair: options.Pair = None,
    target: explaining.Target = None,
    foil: explaining.Foil = None,
    choices: explaining.Choices = None,
    position: explaining.Position = None,
    word: explaining.Word = None,
    output_head: explaining.OutputHead = None,
    reference: explaining.Reference = None,
    limit: explaining.Limit = None,
    seed: options.Seed = 0,
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Ablate every head in turn, on one text or over a file, and rank the heads by their effect."""
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.interventions import ablate_heads

    result = ablate_heads(
        load(model, device, precision),
        text,
        data=data,
        **explaining.asked(pair, choices, target, foil, position, word, output_head),
        reference=reference,
        limit=limit,
        seed=seed,
        hooks=ablation(ablate),
    )
    readable = result.frame.sort_values("effect").drop(columns="count").dropna(axis="columns", how="all")
    explaining.show(result, format, output, readable, "ablate" if data else None)


@commands.command()
def patch(
    model: options.Model,
    clean: Annotated[str | None, typer.Argument(metavar="[CLEAN]", help="The text to copy activations from.")] = None,
    corrupted: Annotated[
        str | None, typer.Argument(metavar="[CORRUPTED]", help="The text to copy them into, of as many tokens.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(help="Minimal pairs, or a table with the columns clean, corrupted, target and foil.")
    ] = None,
    pair: options.Pair = None,
    corrupted_pair: Annotated[str | None, typer.Option(help="The corrupted run's second text, if it differs.")] = None,
    target: explaining.Target = None,
    foil: explaining.Foil = None,
    choices: explaining.Choices = None,
    position: explaining.Position = None,
    word: explaining.Word = None,
    output_head: explaining.OutputHead = None,
    by: Annotated[Literal["position", "head"], typer.Option(help="What is patched at a time.")] = "position",
    site: Annotated[str | None, typer.Option(help="By position: out (the default), attn_out or mlp_out.")] = None,
    method: Annotated[Literal["exact", "gradient"], typer.Option(help="The gradient is fast and rough.")] = "exact",
    limit: explaining.Limit = None,
    seed: options.Seed = 0,
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Copy activations from a clean run into a corrupted one, and see which restore the prediction."""
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.interventions import patch_activations

    result = patch_activations(
        load(model, device, precision),
        clean,
        corrupted,
        data=data,
        corrupted_pair=corrupted_pair,
        **explaining.asked(pair, choices, target, foil, position, word, output_head),
        by=by,
        site=site,
        method=method,
        limit=limit,
        seed=seed,
        hooks=ablation(ablate),
    )
    if data:
        explaining.show(result, format, output, result.frame.drop(columns="site").round(4), "patch")
    else:
        readable = explaining.grid(result.effects, result.layers, None if by == "head" else result.columns)
        explaining.show(result, format, output, readable)


@commands.command()
def importance(
    model: options.Model,
    data: LabelledData,
    limit: explaining.Limit = None,
    seed: options.Seed = 0,
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Rank the heads by the gradient of a data set's loss."""
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.interventions import head_importance

    result = head_importance(load(model, device, precision), data, limit=limit, seed=seed, hooks=ablation(ablate))
    explaining.show(result, format, output, result.frame.sort_values("normalised", ascending=False), "importance")


@commands.command()
def prune(
    model: options.Model,
    data: LabelledData,
    test: Annotated[str | None, typer.Option(help="Score on this. By default half of DATA is held out.")] = None,
    draws: Annotated[int, typer.Option(help="Random orders to compare with.")] = 5,
    limit: explaining.Limit = None,
    seed: options.Seed = 0,
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Remove more and more heads, by importance and at random, and score what is left."""
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.interventions import prune_heads

    wb = load(model, device, precision)
    result = prune_heads(wb, data, test=test, draws=draws, limit=limit, seed=seed, hooks=ablation(ablate))
    readable = result.frame.pivot_table("value", ["metric", "removed"], "order").rename_axis(columns=None)
    explaining.show(result, format, output, readable.reset_index(), "prune")
