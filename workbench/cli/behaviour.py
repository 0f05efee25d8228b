"""`bertology fill`, `bertology next-sentence` and `bertology score`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bertology.workbench.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from bertology.workbench.behaviour import LayerPredictions

commands = typer.Typer()


@commands.command()
def fill(
    model: options.Model,
    text: options.Text,
    pair: options.Pair = None,
    top: Annotated[int, typer.Option(min=1, help="How many of the likeliest pieces to list.")] = 5,
    word: Annotated[list[str] | None, typer.Option(help="Also list this word. May be repeated.")] = None,
    in_turn: Annotated[bool, typer.Option("--in-turn", help="Fill the masks one by one, from the left.")] = False,
    by_layer: Annotated[bool, typer.Option("--by-layer", help="Apply the masked-word head to each layer.")] = False,
    position: Annotated[int | None, typer.Option(help="The token that --by-layer reads. By default the mask.")] = None,
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Predict the word at each [MASK]."""
    from bertology.model.errors import BertologyError
    from bertology.workbench.behaviour import fill_mask, predict_by_layer
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.cli.output import emit

    if by_layer and in_turn:
        raise BertologyError("Give --by-layer or --in-turn, not both.")
    if position is not None and not by_layer:
        raise BertologyError("--position goes with --by-layer.")
    wb, hooks = load(model, device, precision), ablation(ablate)
    if by_layer:
        layers = predict_by_layer(wb, text, pair, top=top, words=word or (), position=position, hooks=hooks)
        emit(layers, format, output, _by_layer(layers))
        return
    masks = fill_mask(wb, text, pair, top=top, words=word or (), in_turn=in_turn, hooks=hooks)
    if format == "table":
        print(masks.filled, end="\n\n")
    emit(masks, format, output, masks.frame[["mask", "rank", "word", "probability", "logit"]])


@commands.command()
def next_sentence(
    model: options.Model,
    text: options.Text,
    pair: Annotated[str, typer.Argument(metavar="PAIR", help="The text that may follow.")],
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Give the probability that PAIR follows TEXT."""
    from bertology.workbench import behaviour
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.cli.output import emit

    result = behaviour.next_sentence(load(model, device, precision), text, pair, hooks=ablation(ablate))
    emit(result, format, output, result.frame[["probability", "log_odds"]])


@commands.command()
def score(
    model: options.Model,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Minimal pairs (BLiMP, or columns good and bad), or sentences."),
    ],
    method: Annotated[
        Literal["pll", "word-l2r"], typer.Option(help="word-l2r also masks the later pieces of a word.")
    ] = "pll",
    by: Annotated[
        Literal["phenomenon", "paradigm", "pair"] | None,
        typer.Option(help="The rows for pairs. By default phenomenon."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Only the first so many pairs of each paradigm, or sentences.")
    ] = None,
    good_column: Annotated[str | None, typer.Option(help="The acceptable sentences' column: name or number.")] = None,
    bad_column: Annotated[str | None, typer.Option(help="The unacceptable sentences' column.")] = None,
    text_column: Annotated[str | None, typer.Option(help="Score this column as single sentences.")] = None,
    ablate: options.Ablate = None,
    format: options.Format = "table",
    output: options.Output = None,
    device: options.Device = None,
    precision: options.Precision = "float32",
) -> None:
    """Score sentences by pseudo-log-likelihood, or test a model on minimal pairs. Also saved in the workspace."""
    from bertology.model.errors import BertologyError, collect_notices
    from bertology.workbench import behaviour
    from bertology.workbench.cli.loading import ablation, load
    from bertology.workbench.cli.output import print_frame
    from bertology.workbench.cli.saving import save_all
    from bertology.workbench.data import is_minimal_pairs, read_minimal_pairs, read_texts

    asks_for_pairs = bool(good_column or bad_column or by)
    if text_column and asks_for_pairs:
        raise BertologyError(
            "--text-column reads single sentences; --good-column, --bad-column and --by are for pairs."
        )
    result: behaviour.MinimalPairScores | behaviour.SentenceScores
    with collect_notices() as notices:
        if asks_for_pairs or (not text_column and is_minimal_pairs(files)):
            pairs = read_minimal_pairs(files, good_column=good_column, bad_column=bad_column)
            wb = load(model, device, precision)
            result = behaviour.score_pairs(
                wb, pairs, method, limit=limit, by=by or "phenomenon", hooks=ablation(ablate)
            )
        else:
            sentences = read_texts(files, text_column=text_column)[:limit]
            result = behaviour.score(load(model, device, precision), sentences, method, hooks=ablation(ablate))
    result = replace(result, notices=tuple(notices), provenance={**result.provenance, "files": files, "limit": limit})
    print_frame(result.frame, format, result.frame.drop(columns=["model", "method"]))
    save_all(result, output, "score")


def _by_layer(result: "LayerPredictions") -> "pd.DataFrame":
    """One line a layer: its likeliest piece, and the probability of each word that is followed."""
    import pandas as pd

    best = [f"{word} {share:.3f}" for word, share in zip(result.best, result.probabilities.max(1), strict=True)]
    followed = pd.DataFrame(result.probabilities.astype(float), columns=list(result.words)).iloc[:, : result.followed]
    return pd.concat([pd.DataFrame({"layer": range(len(best)), "likeliest": best}), followed], axis=1)
