"""Scripts that are shaped, or read from right to left."""

import io
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_dilation

from bertology.model.errors import BertologyWarning, collect_notices
from bertology.workbench.figures import Arc, Arcs, ColouredText, Style, render
from bertology.workbench.figures.direction import reading
from bertology.workbench.figures.paper.pdf import outlines
from bertology.workbench.figures.text import visible
from support.browser import chromium
from support.figures import heatmap, pdf_page, printed

HEBREW = ("הילדים", "קנו", "ספר", "##ים")
# A sentence, and the positions of its words from the left.
ORDERS = [
    ("the cat sat", [0, 1, 2]),
    ("אב גד הו .", [3, 2, 1, 0]),
    ("اشترى 25 30 كتابا", [3, 2, 1, 0]),
    ("אב New York גד הו", [4, 3, 1, 2, 0]),
    ("אב Windows 10 גד", [3, 1, 2, 0]),
    ("he said אב גד to me .", [0, 1, 3, 2, 4, 5, 6]),
    ("he said אב 25 גד to me", [0, 1, 4, 3, 2, 5, 6]),
    ("אב גד Times ( UK ) הו", [6, 2, 3, 4, 5, 1, 0]),
    ("אב Times ( גד ) .", [5, 4, 3, 2, 1, 0]),
]
ORDERS_OF_TOKENS = [
    ("[CLS] אב ##גד [MASK] Harry Pot ##ter הו חט [SEP]", [9, 8, 7, 4, 5, 6, 3, 2, 1, 0]),
    ("Google أعلنت عن هاتف", [3, 2, 1, 0]),
    ("אב 20 ##19 גד", [3, 1, 2, 0]),
    ("אב 3 . 5 גד 1 , 00 ##0", [5, 6, 7, 8, 4, 1, 2, 3, 0]),
    ("אב 1 , 2 גד", [4, 3, 2, 1, 0]),
    ("<s> it is so . </s> אב גד . </s>", [0, 1, 2, 3, 4, 5, 8, 7, 6, 9]),
    ("אב/NOUN 25/NUM ./PUNCT", [2, 1, 0]),
]


def coloured(words):
    return ColouredText(words=tuple(words), values=np.zeros(len(words)))


def middles(figure):
    return {text: (box.min(0) + box.max(0)) / 2 for text, _, box in printed(figure)}


@pytest.mark.parametrize(("sentence", "order"), ORDERS + ORDERS_OF_TOKENS)
def test_words_stand_as_they_are_read(sentence, order):
    assert np.argsort(reading(sentence.split()).places).tolist() == order


@pytest.mark.browser
def test_a_browser_orders_the_same_sentences_alike():
    with chromium() as browser:
        page = browser.new_page()
        for sentence, order in ORDERS:
            page.set_content(f"<p dir=auto>{' '.join(f'<span>{word}</span>' for word in sentence.split())}</p>")
            assert np.argsort([span.bounding_box()["x"] for span in page.locator("span").all()]).tolist() == order


def test_arcs_run_from_the_right_and_keep_their_words():
    arcs = Arcs(words=HEBREW, above=(Arc(1, 0, label="nsubj"),))
    at = middles(arcs.figure())
    assert sorted(HEBREW, key=lambda word: -at[word][0]) == list(HEBREW)
    assert at["קנו"][0] < at["nsubj"][0] < at["הילדים"][0]
    chart = arcs.plot()
    x = {note.text.strip("\u2067\u2069"): note.x for note in chart.layout.annotations}
    assert sorted(HEBREW, key=x.get, reverse=True) == list(HEBREW)
    assert [tip for trace in chart.data if trace.mode == "markers" for tip in trace.x] == [
        x["הילדים"]
    ]  # the arrow's tip


def test_coloured_text_fills_its_lines_from_the_right():
    words = [f"מילה{first}{second}" for first in "אבגדה" for second in "אבגדה"]
    text = ColouredText(words=tuple(words), values=np.arange(25.0))
    at = middles(text.figure(width="acl-column"))
    top = at[words[0]][1]
    assert sorted(words, key=lambda word: (round((top - at[word][1]) / 13), -at[word][0])) == words
    assert at[words[0]][0] > 190 and at[words[-1]][1] < top - 10
    marks = text.plot().data[0]
    assert np.lexsort((-np.array(marks.x), marks.y)).tolist() == list(marks.customdata) == list(marks.marker.color)
    assert marks.y[-1] > 0


def test_a_lone_bracket_is_mirrored_with_its_sentence():
    def bulges_to_the_right(words):
        (label,) = (text for text in coloured(words).figure().texts if "(" in text.get_text())
        ink = outlines(label.get_text(), label.get_fontproperties()).to_polygons()[0]
        return ink[ink[:, 1].argmax(), 0] < (ink[:, 0].min() + ink[:, 0].max()) / 2

    assert bulges_to_the_right(["אב", "(", "גד", ")"]) and not bulges_to_the_right(["ab", "(", "cd", ")"])


@pytest.mark.parametrize(
    ("label", "shown"),
    [("##้", "##◌้"), ("##ำ", "##◌ำ"), ("ि", "◌ि"), ("##्ष", "##◌्ष"), ("“ொ”", "“◌ொ”"), ("##\u05b7", "##\u061c◌\u05b7"),
     ("##\u200c", r"##\u200c"), ("##कि", "##कि"), ("می\u200cخواهم", "می\u200cخواهم"),
     ("#\ufe0f\u20e3", "#\ufe0f\u20e3")],
)  # fmt: skip
def test_a_mark_without_its_letter_gets_a_dotted_circle_once(label, shown):
    assert visible(label) == visible(shown) == shown


def test_a_long_word_is_not_cut_between_a_letter_and_its_mark():
    parts = [text.get_text() for text in coloured(["x" + "q\u0323\u0301" * 60]).figure(width="1.5in").texts]
    assert len(parts) > 1 and "".join(parts) == "x" + "q\u0323\u0301" * 60


def test_the_notice_of_a_missing_font_names_a_format_that_needs_none():
    with pytest.warns(BertologyWarning, match=r"U\+10FFF0 U\+0301.*\.html"):
        render(heatmap(("a", "\U0010fff0\u0301")), "pdf")


def ink(picture):
    return np.asarray(Image.open(io.BytesIO(picture)).convert("L")) < 110


def stray_ink(found, expected):
    """The share of either picture's ink that has none of the other's near it."""
    height, width = np.minimum(found.shape, expected.shape)
    pair = found[:height, :width], expected[:height, :width]
    return max((one & ~binary_dilation(other, iterations=3)).sum() / one.sum() for one, other in (pair, pair[::-1]))


def words_as(format, words):
    with collect_notices() as notices:
        content = render(Arcs(words=words, above=()), format, Style(width="6in", font_size=20, dpi=192))
    if notices:
        pytest.skip(notices[0])
    return content


SHAPED = [("کتاب\u200cها", "می\u200cخواهم"), ("கொழும்பில்", "பெண்கள்", "##ோ"), ("##्ष", "##िय", "##ं"), ("##้", "##ำ", "น้ำ")]


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="poppler is not on PATH")
@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("words", SHAPED)
def test_a_pdf_shows_what_the_shaper_set(words):
    pdf = words_as("pdf", words)
    picture = subprocess.run(["pdftoppm", "-r", "192", "-png"], input=pdf, capture_output=True, check=True).stdout
    assert stray_ink(ink(picture), ink(words_as("png", words))) < 0.01
    assert {character for word in words for character in word if character.isalpha()} <= set(
        pdf_page(pdf).extract_text()
    )


@pytest.mark.browser
@pytest.mark.parametrize("words", [*SHAPED, ("##ים", "(", "(أمس).")])
def test_a_browser_sets_an_svg_as_the_shaper_did(words):
    svg = words_as("svg", words)
    assert len(ElementTree.fromstring(svg).findall(".//{*}text")) == len(words)
    with chromium() as browser:
        page = browser.new_page(device_scale_factor=2)
        page.set_content(f"<body style='margin: 0'>{svg[svg.index(b'<svg') :].decode()}</body>")
        page.evaluate("document.fonts.ready")
        assert stray_ink(ink(page.locator("svg").screenshot()), ink(words_as("png", words))) < 0.01
