"""Figures in a frame as narrow as a phone, or as half a page."""

import itertools

import numpy as np
import pytest

from bertology.workbench.figures import (
    Bars,
    ColouredText,
    Curves,
    Grid,
    Scatter,
    Series,
    html_height,
    panels,
    prefers_html,
    to_html,
    to_plotly,
)
from support.browser import chromium
from support.figures import AWKWARD, GERMAN, KINDS, PAIR, SENTENCE, attention, circuit, figure_of, heatmap, lines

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


@pytest.mark.browser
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


@pytest.mark.browser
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
            const text = chart.querySelector(".hovertext text.nums");
            if (text) found.push(text.getBoundingClientRect().toJSON());
        }
        return found;
    }""")
    (frame,) = page.locator(".main-svg").first.evaluate_all(RECTANGLES)
    assert labels and min(one["left"] for one in labels) >= 0 and max(one["right"] for one in labels) <= 460
    assert min(one["top"] for one in labels) >= frame["top"] and max(one["bottom"] for one in labels) <= frame["bottom"]


def coloured(words, **fields):
    return ColouredText(words=words, values=np.linspace(-1, 2, len(words)), value_title="Attribution", **fields)


def test_lines_and_coloured_text_are_the_ones_to_embed():
    assert [kind for kind in KINDS if prefers_html(figure_of(kind, SENTENCE))] == ["lines", "text"]
    assert prefers_html(panels([coloured(PAIR)] * 2)) and not prefers_html(panels([coloured(PAIR), heatmap()]))


@pytest.mark.browser
@pytest.mark.parametrize("count", [1, 3])
def test_coloured_text_is_literal_and_wraps_to_any_width(show, count):
    words = (*PAIR, *AWKWARD, *GERMAN, "x" * 70)
    figure = coloured(words) if count == 1 else Grid(panels=(coloured(words, title="<b>"),) * count, columns=2)
    page = show(figure, 940)
    for width in (940, 280, 460):
        page.set_viewport_size({"width": width, "height": 900})
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert page.locator(".word").all_text_contents() == list(words) * count
        boxes = page.locator(".word").evaluate_all(RECTANGLES)
        assert all(box["left"] >= 0 and box["right"] <= width for box in boxes)
        assert page.locator(".word").evaluate_all("all => all.every(word => word.scrollWidth <= word.clientWidth)")
        for a, b in itertools.combinations(boxes, 2):
            assert (
                a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
            )
    assert page.locator(".key").count() == 1


@pytest.mark.browser
def test_pointing_at_a_coloured_word_gives_its_value_within_the_frame(show):
    page = show(coloured(PAIR), 280)
    for word, value in zip(page.locator(".word").all(), np.linspace(-1, 2, len(PAIR)), strict=True):
        word.hover()
        assert page.locator(".tip").text_content() == f"{word.text_content()}: {value:.4g}".replace("-", "−")
        (tip,) = page.locator(".tip").evaluate_all(RECTANGLES)
        assert min(tip["left"], tip["top"]) >= 0 and tip["right"] <= 280.5


@pytest.mark.browser
def test_coloured_text_from_the_right_wraps_in_the_order_of_reading(show):
    words = ("שלום", "New", "York", *(f"עולם{number}" for number in range(12)))
    page = show(coloured(words), 280)
    boxes = [page.get_by_text(word, exact=True).bounding_box() for word in words]
    hello, new, york, world = (box["x"] for box in boxes[:4])
    assert hello > york > new > world and hello + boxes[0]["width"] == pytest.approx(280, abs=1)
    assert (tops := [box["y"] for box in boxes]) == sorted(tops) and tops[0] < tops[-1]


@pytest.mark.browser
@pytest.mark.parametrize("figure", [coloured(PAIR), Grid(panels=(coloured(SENTENCE),) * 12, title="Top", note="All.")])
def test_the_height_of_coloured_text_holds_in_a_wide_frame(show, figure):
    assert 0 <= html_height(figure) - show(figure, 860).evaluate("document.body.offsetHeight") < 60
