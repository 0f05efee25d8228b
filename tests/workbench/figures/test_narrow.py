"""Figures in a frame as narrow as a phone, or as half a page."""

import numpy as np
import pytest

from bertology.workbench.figures import Bars, Curves, Scatter, Series, to_html, to_plotly
from support.browser import chromium
from support.figures import GERMAN, PAIR, SENTENCE, attention, circuit, heatmap, lines

pytestmark = pytest.mark.browser

LONG = " ".join(PAIR[1:18])
RECTANGLES = "all => all.map(one => one.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser):
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", problems.append)

    def open_page(description, width):
        page.goto("about:blank")
        page.set_viewport_size({"width": width, "height": 900})
        page.set_content(to_html(description))
        return page

    yield open_page
    page.close()
    assert problems == []


@pytest.mark.parametrize("width", [300, 460])
@pytest.mark.parametrize(("words", "scale"), [(SENTENCE, 1), ((*GERMAN, "x" * 70), -0.001), (("שלום", "עולם"), 500)])
def test_the_weights_of_lines_stay_in_the_frame(show, width, words, scale):
    page = show(lines(words, weights=scale * attention(len(words))), width)
    ends = """words => words.map(word => {
        const left = word.getBoundingClientRect().left, weight = getComputedStyle(word, "::after");
        return [left + parseFloat(weight.left), left + parseFloat(weight.left) + parseFloat(weight.width)];
    })"""
    for side in (0, 1):
        page.locator(f".side-{side} .word").nth(1).hover()
        page.wait_for_selector(f".side-{1 - side} [data-weight]")
        found = np.array(page.locator("[data-weight]").evaluate_all(ends))
        assert found.min() >= 0 and found.max() <= width
    assert page.evaluate("document.documentElement.scrollWidth") == width


def charts():
    x = np.linspace(0, 1, 5)
    return {
        "curves": Curves(
            series=(Series(name="integrated-gradients", x=x, y=x),), x_title="Share of words deleted, top first"
        ),
        "bars": Bars(labels=(LONG, LONG[::-1]), values=np.array([[-30.0, 20]])),
        "dots": Bars(labels=(LONG, LONG[::-1]), values=np.array([[-30.0, 20]]), dots=np.array([[[-29.0], [21]]])),
        "scatter": Scatter(points=np.stack([x, x], 1), texts=(LONG,) * 5),
        "heatmap": heatmap(GERMAN),
        "graph": circuit(12, layers=3),
    }


@pytest.mark.parametrize("kind", charts())
def test_hover_labels_stay_in_a_chart_of_half_a_page(show, kind):
    page = show(chart := charts()[kind], 460)
    page.wait_for_selector(".main-svg")
    page.evaluate(
        "figure => Plotly.newPlot('chart', JSON.parse(figure)).then(() => 0)", to_plotly(chart, width=460).to_json()
    )
    labels = page.evaluate("""() => {
        const found = [], [{ _length: wide }, { _length: high }] = [chart._fullLayout.xaxis, chart._fullLayout.yaxis];
        for (let xpx = 2; xpx < wide; xpx += wide / 14) for (let ypx = 2; ypx < high; ypx += high / 14) {
            Plotly.Fx.unhover(chart);
            Plotly.Fx.hover(chart, { xpx, ypx });
            for (const text of chart.querySelectorAll(".hovertext text.nums")) found.push(text.getBoundingClientRect().toJSON());
        }
        return found;
    }""")
    (frame,) = page.locator(".main-svg").first.evaluate_all(RECTANGLES)
    assert labels and min(one["left"] for one in labels) >= 0 and max(one["right"] for one in labels) <= 460
    assert min(one["top"] for one in labels) >= frame["top"] and max(one["bottom"] for one in labels) <= frame["bottom"]
