import html

import numpy as np
import pytest

from bertology.model import BertologyWarning
from bertology.workbench.figures import (
    Arc,
    Arcs,
    Bars,
    ColouredText,
    Curves,
    Grid,
    Scatter,
    Series,
    html_height,
    panels,
    to_html,
    to_plotly,
)
from support.browser import chromium
from support.figures import AWKWARD, KINDS, PAIR, SENTENCE, all_heads, attention, circuit, figure_of, heatmap, lines


def test_repeated_labels_never_merge_and_the_first_query_is_at_the_top():
    words = (*SENTENCE, "the\u200b")
    figure = to_plotly(description := heatmap(words))
    (cells,) = figure.data
    assert len(set(cells.x)) == len(set(cells.y)) == 8
    assert [label.rstrip("\u200b") for label in cells.y] == [*SENTENCE, "the"]
    np.testing.assert_array_equal(cells.z, description.values)
    assert (figure.layout.yaxis.title.text, figure.layout.xaxis.title.text) == ("Query", "Key")
    assert figure.layout.yaxis.range[0] > figure.layout.yaxis.range[1]


def test_plotly_gets_no_markup_from_labels():
    labels = to_plotly(heatmap(AWKWARD)).data[0].x
    assert not set("<>$") & set("".join(labels))
    assert tuple(map(html.unescape, labels)) == AWKWARD


def test_click_targets_name_the_cell_that_they_lie_on():
    cells, marks = to_plotly(heatmap(), clickable=True).data
    places = [[cells.y.index(y), cells.x.index(x)] for x, y in zip(marks.x, marks.y, strict=True)]
    assert [list(place) for place in marks.customdata] == places and len(places) == 49


def test_all_heads_at_512_tokens_make_one_small_mosaic_that_keeps_each_peak():
    words, maps = tuple(f"w{index}" for index in range(512)), [attention(512), attention(512)]
    maps[1][500, 3] = 7.0
    grid = all_heads(lambda index: heatmap(words[:1], values=maps[index == 94], rows=words, columns=words))
    figure = to_plotly(grid, clickable=True)
    assert len(figure.to_json()) < 5_000_000
    assert any("Downsampled" in note.text for note in figure.layout.annotations)
    (cells,), marks = (trace for trace in figure.data if trace.type == "heatmap"), figure.data[-1]
    ((row, column),) = np.argwhere(cells.z == 7)
    x, y = cells.x[column], cells.y[row]
    nearest = np.hypot(np.array(marks.x) - x, np.array(marks.y) - y).argmin()
    assert marks.customdata[nearest] == 94 and (marks.y[nearest], marks.x[nearest]) == (7, 10)
    assert x < marks.x[nearest] and y > marks.y[nearest]  # the last query and the first key


def test_downsampling_keeps_a_negative_peak():
    words, values = tuple(map(str, range(400))), np.full((400, 400), 0.1)
    values[50, 50] = -3
    cells = to_plotly(all_heads(lambda _: heatmap(words, values=values, signed=True), 2, 2)).data[0]
    assert cells.z.size < values.size * 2
    assert (cells.z == -3).sum() == 4 and (cells.zmin, cells.zmax) == (-3, 3)


def test_a_few_panels_share_one_bar_and_report_their_index():
    figure = to_plotly(panels([heatmap(values=np.eye(7) * peak) for peak in (1, 3)]), clickable=True)
    maps = [trace for trace in figure.data if trace.type == "heatmap"]
    assert [trace.zmax for trace in maps] == [3, 3] and sum(trace.showscale for trace in maps) == 1
    assert [set(trace.customdata) for trace in figure.data if trace.type == "scatter"] == [{0}, {1}]


def test_a_list_of_texts_is_compact_with_one_bar_and_each_title_where_its_words_start():
    sentences = [SENTENCE] * 9 + [("שלום", "עולם")]
    texts = (ColouredText(words=one, values=np.arange(len(one)), title=f"No. {i}") for i, one in enumerate(sentences))
    figure = Grid(panels=tuple(texts), columns=1).plot()
    assert figure.layout.height < 600 and sum(bool(trace.marker.showscale) for trace in figure.data) == 1
    assert [(title.x, title.xanchor) for title in figure.layout.annotations] == [(0, "left")] * 9 + [(1, "right")]


def test_a_log_axis_shows_step_zero_under_its_own_name():
    figure = Curves(series=(Series(name="loss", x=np.array([0, 1, 100]), y=np.ones(3)),), x_scale="log").plot()
    axis, x = figure.layout.xaxis, figure.data[0].x
    assert 0 < x[0] < 1 and (axis.tickvals[0], axis.ticktext[0], figure.data[0].text[0]) == (x[0], "0", "0")


def test_the_line_view_is_small_and_no_label_can_end_its_script():
    page = to_html(lines(AWKWARD, title="</title><script>"))
    assert len(page) < 20_000 and page.count("</script>") == 2 and "<!--" not in page


def test_labels_of_arcs_that_do_not_fit_are_announced_and_told_on_hover():
    figure = figure_of("arcs", PAIR).plot()
    assert "labels do not fit" in figure.layout.annotations[-1].text
    assert set(figure.data[-1].text) == {""} and figure.data[-1].hovertext[0] == "the → [CLS]: nsubj"


@pytest.mark.parametrize("draw", [to_plotly, to_html, lambda figure: figure.figure()])
def test_infinite_values_on_an_axis_get_a_notice(draw):
    values = np.array([1, np.inf, -np.inf, np.nan])
    curve = Curves(series=(Series(name="a", x=np.arange(4), y=values),))
    points = Scatter(points=np.array([[0, 1], [np.inf, 2], [1, -np.inf], [2, 3]]))
    arcs = Arcs(words=tuple("abc"), above=(Arc(0, 1, np.inf), Arc(0, 2, 0.5)), below=(Arc(1, 2, np.inf),))
    for figure in (curve, Bars(labels=tuple("abcd"), values=values[None]), points, arcs):
        with pytest.warns(BertologyWarning, match="2 infinite values are left out"):
            draw(figure)


def test_a_line_of_minus_infinity_has_the_colour_of_a_negative_one():
    def colours(weight):
        figure = to_plotly(lines(("a", "b"), weights=np.array([[0.9, 0], [weight, 0]])))
        return {trace.line.color for trace in figure.data if trace.line.color}

    assert colours(-np.inf) == colours(-1) != colours(1)


def test_a_large_map_carries_its_dividers():
    assert '"dividers": [50]' in to_html(heatmap(tuple(map(str, range(130))), dividers=(50,)))


def test_a_large_map_says_when_its_limits_clip_it():
    words = tuple(map(str, range(130)))
    assert ["clipped" in to_html(heatmap(words, limits=(0, top))) for top in (0.01, 1)] == [True, False]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Opens a figure's page with no network; any request or script error fails the test."""
    context, problems = browser.new_context(offline=True, viewport={"width": 1000, "height": 800}), []
    page = context.new_page()
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or problems.append(request))

    def open_page(description):
        page.goto(description.save(tmp_path / "figure.html").as_uri())
        return page

    yield open_page
    context.close()
    assert problems == []


@pytest.mark.browser
def test_a_click_near_the_corner_of_a_tile_reports_that_tile(show):
    grid = all_heads(lambda index: heatmap(title=str(index)), 4, 4)
    page = show(grid)
    page.wait_for_selector(".hm")
    figure = to_plotly(grid, clickable=True).to_json()
    page.evaluate("figure => Plotly.newPlot('chart', JSON.parse(figure)).then(() => 0)", figure)
    page.evaluate("() => { chart.on('plotly_click', (event) => { window.clicked = event.points[0].customdata }) }")
    box = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(x := box["x"] + box["width"] * 2.12 / 4, y := box["y"] + box["height"] * 1.88 / 4)
    page.wait_for_selector(".hovertext", state="attached")
    page.mouse.click(x, y)
    assert page.evaluate("window.clicked") == 6


@pytest.mark.browser
def test_pointing_at_a_graph_names_a_link_and_a_click_reports_the_node(show):
    graph = circuit(30)
    page, figure = show(graph), graph.plot()
    page.wait_for_selector(".legendtext")
    page.evaluate("() => { chart.on('plotly_click', (event) => { window.clicked = event.points[0].customdata }) }")
    area, (_, width), (bottom, top) = (
        page.locator(".nsewdrag").bounding_box(),
        *(axis.range for axis in (figure.layout.xaxis, figure.layout.yaxis)),
    )

    def point_at(x, y):
        at = area["x"] + area["width"] * x / width, area["y"] + area["height"] * (y - top) / (bottom - top)
        page.mouse.move(*map(float, at))
        return at

    strongest, line = graph.links[0], figure.data[len(graph.links) - 1]
    point_at(line.x[len(line.x) // 2], line.y[len(line.y) // 2])
    told = page.wait_for_selector(".hovertext", state="attached").text_content()
    assert told.startswith(f"{graph.nodes[strongest.start]} → {graph.nodes[strongest.end]}")
    assert told.endswith(f"{strongest.weight:.3g}".replace("-", "−"))
    box = figure.layout.shapes[node := graph.nodes.index("output")]
    at = point_at(box.x0 + 6, (box.y0 + box.y1) / 2)
    page.wait_for_function("document.querySelector('.hovertext')?.textContent.startsWith('output')")
    page.mouse.click(*at)
    assert page.evaluate("window.clicked") == node


@pytest.mark.browser
def test_every_kind_shows_its_labels_literally_offline(show):
    words = (*AWKWARD, "特性")
    page = show(panels([figure_of(kind, words) for kind in KINDS], columns=1))
    page.wait_for_selector(".legendtext")
    texts = page.locator("#chart svg text").all_text_contents()
    # Once in each kind; twice where both axes or both sides have them; four times in the grid of two heatmaps.
    assert {word: texts.count(word) for word in words} == dict.fromkeys(words, 14)


@pytest.mark.browser
def test_pointing_at_a_word_lights_up_its_links_at_512_tokens(show):
    words, weights = (AWKWARD * 47)[:512], np.eye(512, k=-1)
    weights[3, [2, 9]] = 0.25, 0.75
    description = lines(words[:4], weights=weights, left=words, right=words)
    page = show(description)
    assert page.locator(".side-0 .word").all_text_contents() == list(words)
    overview = page.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    page.locator(".side-0 .word").nth(3).hover()
    shown = page.locator(".side-1 .word").evaluate_all("words => words.map(word => word.dataset.weight)")
    assert {position: weight for position, weight in enumerate(shown) if weight} == {2: "0.25", 9: "0.75"}
    assert page.locator("canvas").evaluate("canvas => canvas.toDataURL()") != overview
    assert 0 <= html_height(description) - page.evaluate("document.body.offsetHeight") < 40


@pytest.mark.browser
def test_the_magnifier_of_a_large_map_reads_the_cell_under_the_pointer(show):
    words, values = tuple(f"w{index}" for index in range(200)), np.arange(40_000.0).reshape(200, 200) % 997
    page = show(heatmap(words, values=values))
    page.locator("canvas").hover(position={"x": 3 * 150 + 1, "y": 3 * 20 + 1})
    place = "row 21 of 200, column 151 of 200"
    assert page.locator("aside p").text_content() == f"Query “w20”, Key “w150”: {values[20, 150]:.0f}\n({place})"


@pytest.mark.browser
def test_a_short_title_of_a_colour_bar_stands_below_its_ticks(show):
    page = show(heatmap(tuple("abcd"), values=np.linspace(0.2, 9.7, 16).reshape(4, 4), value_title="Effect"))
    title, tick = (page.locator(f".{part} text").first.bounding_box() for part in ("cbtitle", "cbaxis"))
    assert title["y"] >= tick["y"] + tick["height"] - 1


@pytest.mark.browser
def test_a_large_map_is_ruled_at_its_dividers(show):
    page = show(heatmap(tuple(f"w{index}" for index in range(200)), dividers=(50,)))
    canvas, (across, down) = page.locator("canvas").bounding_box(), page.locator(".divider").all()
    places = across.bounding_box()["y"] - canvas["y"], down.bounding_box()["x"] - canvas["x"]
    assert places == pytest.approx((3 * 50, 3 * 50), abs=1)


@pytest.mark.browser
def test_all_of_a_box_reports_its_node_and_no_link_does(show):
    graph = circuit(30, layers=4)
    page, figure = show(graph), to_plotly(graph, clickable=True)
    page.wait_for_selector(".legendtext")
    page.evaluate("figure => Plotly.newPlot('chart', JSON.parse(figure)).then(() => 0)", figure.to_json())
    reported = """points => points.map(([xval, yval]) => {
        Plotly.Fx.unhover(chart);
        Plotly.Fx.hover(chart, { xval, yval });
        return chart._hoverdata?.[0]?.customdata ?? null;
    })"""
    boxes = np.array([(box.x0, box.y0, box.x1, box.y1) for box in figure.layout.shapes])
    paths = [np.column_stack([line.x, line.y]).astype(float) for line in graph.plot().data[: len(graph.links)]]

    def distances(point):
        return np.maximum(boxes[:, :2] - point, point - boxes[:, 2:]).max(1)

    nodes = [int(distances(end).argmin()) for path in paths for end in path[[0, -1]]]
    ends = np.concatenate([path[[0, -1]] for path in paths])
    assert page.evaluate(reported, np.clip(ends, boxes[nodes, :2] + 1, boxes[nodes, 2:] - 1).tolist()) == nodes
    between = np.concatenate([(path[1:] + path[:-1]) / 2 for path in paths])
    assert set(page.evaluate(reported, [at.tolist() for at in between if distances(at).min() > 5])) == {None}


def test_a_bar_and_its_dots_report_their_group_and_label():
    dots = np.array([[[1.0], [np.nan]], [[2], [3]]])
    bars = Bars(labels=("a", "a"), groups=("x", "y"), values=np.ones((2, 2)), dots=dots)
    found = [[list(place) for place in trace.customdata] for trace in to_plotly(bars, clickable=True).data]
    assert found == [[[0, 0], [0, 1]], [[1, 0], [1, 1]], [[0, 0]], [[1, 0], [1, 1]]]
