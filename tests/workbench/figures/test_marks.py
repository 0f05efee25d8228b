"""Seeds as dots over bars, and marks in the cells of a map."""

import dataclasses

import numpy as np
import pytest
from matplotlib.colors import to_hex

from bertology.model.errors import BertologyError
from bertology.workbench.figures import Bars, Grid, Heatmap, redraw
from support.figures import printed

MAP = Heatmap(
    values=np.array([[0.0, 0.5, 1.0], [0.25, np.nan, 0.75]]),
    rows=("a", "b"),
    columns=("x", "y", "z"),
    marks=np.array([[True, False, True], [False, False, False]]),
)


def seeded(count):
    dots = np.full((2, count, 3), 0.5)
    dots[1, 0] = [-0.4, 1.9, np.nan]
    return Bars(labels=tuple("abcde"[:count]), groups=("one", "two"), values=np.nanmean(dots, axis=2), dots=dots)


@pytest.mark.parametrize(("count", "standing"), [(5, True), (2, False)])
def test_each_seed_is_a_dot_on_its_own_bar_inside_the_axes(count, standing):
    (axes,) = seeded(count).figure().axes
    first, second = (line.get_xydata()[:, :: 1 if standing else -1] for line in axes.lines if line.get_marker() == "o")
    assert len(np.unique(first, axis=0)) == 3 * count  # equal values lie side by side
    assert second[:2, 1].tolist() == [-0.4, 1.9]
    assert len(second) == 3 * count - 1
    bar = axes.containers[1][0].get_bbox()
    left, right = bar.intervalx if standing else bar.intervaly
    assert left < second[0, 0] < second[1, 0] < right
    low, high = axes.get_ylim() if standing else axes.get_xlim()
    assert low < -0.4 < 1.9 < high


def test_on_screen_dots_lie_on_their_bars():
    _, bars, _, dots = seeded(5).plot().data
    assert dots.y[:2].tolist() == [-0.4, 1.9]
    assert np.all(np.abs(dots.x[:2] - bars.x[0]) < bars.width / 2)


def test_marks_are_dark_on_light_cells_and_light_on_dark_ones():
    marks = MAP.figure().axes[0].collections[-1]
    assert np.allclose(marks.get_offsets(), [[0, 0], [2, 0]])
    assert [to_hex(colour) for colour in marks.get_facecolors()] == ["#000000", "#ffffff"]
    shown = MAP.plot().data[-1]
    assert (shown.x, shown.y, shown.marker.color) == (("x", "z"), ("a", "a"), ("#000000", "#ffffff"))


def test_a_marked_number_gets_an_asterisk():
    numbered = dataclasses.replace(MAP, annotate=True)
    assert [text for text, *_ in printed(numbered.figure()) if "*" in text] == [".00*", "1.00*"]
    assert numbered.plot().data[1].text[:3] == ("0.00*", "0.50", "1.00*")


def test_a_mosaic_keeps_its_marks():
    mosaic = Grid(panels=(MAP,) * 13)
    drawn = [one for one in mosaic.figure().axes[0].collections if one.get_label() == "_marks"]
    assert [len(one.get_offsets()) for one in drawn] == [2] * 13
    assert [
        len(trace.x)
        for trace in mosaic.plot().data
        if isinstance(trace.marker.color if trace.type == "scatter" else "", tuple)
    ] == [2] * 13


@pytest.mark.parametrize("figure", [MAP, seeded(2)])
def test_a_recipe_keeps_them(figure, tmp_path):
    first = figure.save(tmp_path / "a.tikz", recipe=True)
    assert redraw(tmp_path / "a.recipe.json", tmp_path / "b.tikz").read_bytes() == first.read_bytes()


@pytest.mark.parametrize(
    ("figure", "change", "message"),
    [
        (MAP, {"marks": np.ones((3, 2), dtype=bool)}, "marks has shape"),
        (MAP, {"marks": np.full((2, 3), 0.04)}, "True or False"),
        (seeded(2), {"dots": np.zeros((2, 2))}, "dots has shape"),
    ],
)
def test_ones_that_do_not_fit_are_refused(figure, change, message):
    with pytest.raises(BertologyError, match=message):
        dataclasses.replace(figure, **change).figure()
