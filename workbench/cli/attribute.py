"""`bertology attribute` and `bertology faithfulness`."""

from typing import Annotated, Any

import typer

from bertology.workbench.cli import explaining, options

commands = typer.Typer()

Steps = Annotated[int | None, typer.Option(help="Steps of the integral. By default as many as it needs.")]


@commands.command()
def attribute(
    model: options.Model,
    text: options.Text,
    pair: options.Pair = None,
    target: explaining.Target = None,
    foil: explaining.Foil = None,
    choices: explaining.Choices = None,
    position: explaining.Position = None,
    word: explaining.Word = None,
    output_head: explaining.OutputHead = None,
    method: Annotated[
        str,
        typer.Option(help="integrated-gradients, gradient-x-input, saliency, occlusion, shapley or conductance."),
    ] = "integrated-gradients",
    baseline: explaining.Baseline = "pad",
    steps: Steps = None,
    max_steps: Annotated[int | None, typer.Option(help="The cap on steps that are added. By default 512.")] = None,
    samples: Annotated[int | None, typer.Option(help="Orders that Shapley sampling draws. By default 25.")] = None,
    seed: options.Seed = 0,
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Score which words, or with conductance which heads, a prediction rests on."""
    import pandas as pd

    from bertology.model.errors import BertologyError, check_choice
    from bertology.workbench import attribution
    from bertology.workbench.attribution.methods import METHODS
    from bertology.workbench.cli.loading import ablation, load

    check_choice("attribution method", method, [*METHODS, "conductance"])
    settings: dict[str, Any] = explaining.asked(pair, choices, target, foil, position, word, output_head)
    settings |= {"baseline": baseline, "steps": steps, "hooks": ablation(ablate)}
    settings |= {} if max_steps is None else {"max_steps": max_steps}
    if method == "conductance":
        if samples is not None:
            raise BertologyError("Only shapley takes samples; conductance does not.")
        flow = attribution.conductance(load(model, device, precision), text, **settings)
        explaining.show(flow, format, output, explaining.grid(flow.heads, range(1, len(flow.heads) + 1)))
        if format == "table":
            print("\nThrough each token's hidden state:")
            print(explaining.grid(flow.layers, range(len(flow.layers)), flow.tokens).to_string(index=False))
        return
    wb = load(model, device, precision)
    result = attribution.attribute(wb, text, method=method, samples=samples, seed=seed, **settings)
    frame = result.frame
    readable = frame.drop(columns=["segment", "word_position"]).astype(object)
    readable.loc[frame["word_position"].duplicated(), ["word", "word_score"]] = pd.NA
    explaining.show(result, format, output, readable)


@commands.command()
def faithfulness(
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
    methods: Annotated[
        str | None, typer.Option(help="Attribution methods, with commas between. By default all but shapley.")
    ] = None,
    baseline: explaining.Baseline = "pad",
    steps: Steps = None,
    draws: Annotated[int, typer.Option(help="Random rankings to compare with.")] = 10,
    limit: explaining.Limit = None,
    seed: options.Seed = 0,
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Compare attribution methods by deleting the words that they rank first."""
    from bertology.workbench import attribution
    from bertology.workbench.attribution.deletion import DEFAULT_METHODS
    from bertology.workbench.cli.loading import ablation, load

    result = attribution.faithfulness(
        load(model, device, precision),
        text,
        data=data,
        **explaining.asked(pair, choices, target, foil, position, word, output_head),
        methods=methods or DEFAULT_METHODS,
        baseline=baseline,
        steps=steps,
        draws=draws,
        limit=limit,
        seed=seed,
        hooks=ablation(ablate),
    )
    readable = result.frame.dropna(axis="columns", how="all")
    explaining.show(result, format, output, readable, "faithfulness" if data else None)
