"""Drawing into the user's own axes."""

import io
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from bertology.model.errors import BertologyError, BertologyWarning, collect_notices
from bertology.workbench import Maths, load_result
from bertology.workbench.figures import Bars, Curves, Series, panels
from support.figures import KINDS, SENTENCE, all_heads, figure_of, heatmap, pdf_page

WORDS = ("bert", "$$", "a_b%", "$a$")


def users_figure(**options):
    figure = Figure(figsize=(9, 3.5), **options)
    return figure, *figure.subplots(1, 2)


def text_of(figure):
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(buffer := io.BytesIO(), format="pdf")
    return pdf_page(buffer.getvalue()).extract_text()


def pixels(figure):
    figure.savefig(buffer := io.BytesIO(), format="rgba", dpi=50)
    return np.frombuffer(buffer.getvalue(), dtype=np.uint8).reshape(175, 450, 4)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_each_kind_is_drawn_in_its_axes_and_touches_nothing_else(kind):
    figure, ours, theirs = users_figure()
    theirs.plot([1, 2])
    before, settings = pixels(figure), dict(matplotlib.rcParams)
    assert figure_of(kind, WORDS).figure(ax=ours, names={"bert": Maths(r"$\beta$")}, title="$5, $6") is figure
    after = pixels(figure)
    assert np.array_equal(after[:, 235:], before[:, 235:]) and not np.array_equal(after, before)
    assert dict(matplotlib.rcParams) == settings
    text = text_of(figure)
    assert [word for word in ("β", *WORDS[1:], "$5, $6") if word not in text] == []


def test_the_axes_stay_ordinary_ones_in_the_users_type():
    with matplotlib.rc_context({"font.size": 13, "font.family": "monospace"}):
        figure, axes, _ = users_figure(layout="constrained")
        figure_of("curves", WORDS).figure(ax=axes, y_title="Gain", y_limits=(-1, 6), note="Three seeds.")
    assert (axes.get_ylabel(), axes.get_ylim()) == ("Gain", (-1, 6))
    assert (axes.yaxis.label.get_size(), axes.yaxis.label.get_family()[0]) == (13, "monospace")
    np.testing.assert_allclose(axes.lines[0].get_ydata(), np.arange(13) / 9)
    assert [text.get_text() for text in axes.get_legend().get_texts()] == list(WORDS)
    figure.draw_without_rendering()
    assert (
        0
        <= axes.texts[0].get_window_extent().y0
        < axes.texts[0].get_window_extent().y1
        < axes.xaxis.label.get_window_extent().y0
    )


def test_a_result_takes_axes_edits_and_the_options_of_its_kind():
    result = load_result(Path(__file__).parents[2] / "stored/v1/results/HeadStatistics.parquet")
    figure, axes, _ = users_figure()
    assert result.figure("heatmap", ax=axes, statistic="entropy", x_title="Which", colors="Reds") is figure
    assert axes.get_xlabel() == "Which"
    assert result.plot("heatmap", statistic="entropy", x_title="Which").layout.xaxis.title.text == "Which"
    with pytest.raises(BertologyError, match=r"no option 'xlabel'.*x_title"):
        result.figure(xlabel="Which")


def test_a_grid_takes_axes_for_its_panels_which_share_their_scale():
    _, *both = users_figure()
    panels([heatmap(), heatmap(values=3 * np.eye(7))]).figure(ax=both)
    assert [axes.get_title() for axes in both] == ["(a)", "(b)"]
    assert [axes.collections[0].get_clim() for axes in both] == [(0, 3)] * 2


def test_words_that_overflow_their_axes_are_announced():
    with pytest.warns(BertologyWarning, match="too low"):
        figure_of("text", SENTENCE * 30).figure(ax=users_figure()[1])


@pytest.mark.parametrize(
    ("figure", "options", "message"),
    [
        (panels([heatmap(), heatmap()]), {}, "2 panel"),
        (all_heads(lambda _: heatmap(), 2, 2), {}, "mosaic"),
        (heatmap(), {"width": "8cm"}, "width does not go with ax"),
        (heatmap(), {"ax": "left"}, "matplotlib axes"),
        (heatmap(), {"x_limits": (0, 1)}, "no axis"),
    ],
)
def test_what_cannot_go_into_the_axes_is_refused_before_anything_is_drawn(figure, options, message):
    _, axes, _ = users_figure()
    with pytest.raises(BertologyError, match=message):
        figure.figure(**{"ax": axes, **options})
    assert not axes.has_data()


def curve(name, low, **fields):
    return Curves(series=(Series(name=name, x=np.arange(3) + low, y=np.arange(3) + low),), **fields)


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_figures_in_one_axes_all_stay_in_view_in_the_legend_and_apart(scale):
    figure, axes, _ = users_figure()
    axes.plot([20, 30], [20, 30], label=r"$\gamma$")
    with collect_notices() as notices:
        for name, low in ("$a$", 1), ("b", 8):
            curve(name, low, x_scale=scale, y_scale=scale).figure(ax=axes)
    assert not notices and all(low <= 1 and high >= 30 for low, high in (axes.get_xlim(), axes.get_ylim()))
    assert len(axes.get_legend().texts) == len({line.get_color() for line in axes.lines}) == 3
    assert "γ" in text_of(figure) and "$a$" in text_of(figure)


def test_a_shared_axis_shows_both_figures_and_says_when_it_cannot():
    first, second, third = Figure().subplots(1, 3, sharey=True)
    curve("a", 0).figure(ax=first)
    curve("b", 8).figure(ax=second)
    assert first.get_ylim()[0] <= 0 == min(first.get_yticks()) and first.get_ylim()[1] >= 10
    with pytest.warns(BertologyWarning, match="y axis, which now cuts off"):
        curve("c", 8).figure(ax=third, y_limits=(7, 11))
    assert third.get_ylim() == (7, 11)


def test_labels_that_replace_others_on_a_shared_axis_are_announced():
    first, second, third = Figure().subplots(1, 3, sharey=True)
    with collect_notices() as notices:
        for axes in first, second:
            Bars(labels=("a", "b"), values=np.ones((1, 2))).figure(ax=axes)
    assert not notices
    with pytest.warns(BertologyWarning, match="has other labels"):
        Bars(labels=("b", "a"), values=np.ones((1, 2))).figure(ax=third)
