"""Formulas where the user marks them, and nowhere else."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from bertology.model.errors import BertologyError
from bertology.workbench import Maths
from bertology.workbench.figures import Curves, Series, Style, panels, redraw, render
from support.figures import KINDS, figure_of, heatmap, pdf_page

WORDS = ("bert", "$$", "a_b%", "$a$")
DELTA = Maths(r"$\Delta$ in \$")


def text_of(figure, **style):
    return pdf_page(render(figure, "pdf", Style(**style))).extract_text()


@pytest.mark.parametrize("kind", KINDS)
def test_a_marked_name_is_typeset_beside_labels_that_stay_literal(kind):
    text = text_of(figure_of(kind, WORDS), names={"bert": Maths(r"$\beta$")}, title=DELTA)
    assert "β" in text and "Δ" in text and "\\" not in text
    assert [word for word in WORDS[1:] if word not in text] == []


def test_the_same_text_unmarked_is_literal():
    assert r"$\Delta$ in \$" in text_of(heatmap(), x_title=str(DELTA))
    assert heatmap().plot(x_title="$a$").layout.xaxis.title.text == "&#36;a&#36;"


def test_a_title_wraps_round_its_formulas_and_keeps_its_letter():
    long = Maths("The gain " + r"$\alpha + \beta + \gamma$ and " * 6)
    text = text_of(panels([heatmap(), heatmap()], titles=[long, "$5 or $6"]), width="acl-column")
    assert text.count("γ") == 6 and "\\" not in text and "(a)" in text and "$5 or $6" in text


def test_a_tall_formula_stays_on_the_page():
    tall = Maths(r"$\sum_{i=1}^{n} \frac{x^2}{\sqrt{d_k}}$")
    picture = render(figure_of("bars", WORDS), "png", Style(title=tall, note=tall, value_title=tall))
    pixels = np.asarray(Image.open(io.BytesIO(picture)).convert("L"))
    assert pixels[[0, -1]].min() == pixels[:, 0].min() == 255


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        (r"$\Delta$ <b> \$", "Δ &lt;b&gt; &#36;"),
        (r"$p_{\mathrm{gold}} \leq 10^{-3}$", "<i>p</i><sub>gold</sub> ≤ 10<sup>−3</sup>"),
        (r"$\frac{a+1}{2}\log x$", "((<i>a</i>+1)/2)log\u2009<i>x</i>"),
        (r"$\hat{y} \in \mathbb{R} \text{ <i>}$", "<i>y\u0302</i> ∈ ℝ &lt;i&gt;"),
    ],
)
def test_on_screen_a_formula_is_unicode_with_scripts(typed, shown):
    assert heatmap().plot(x_title=Maths(typed)).layout.xaxis.title.text == shown


def test_a_page_of_lines_shows_a_formula_without_tags():
    page = render(figure_of("lines", WORDS), "html", Style(title=Maths(r"$\alpha_{i+1}$"))).decode()
    assert "<title>α_(i+1)</title>" in page and r'"title": "\u03b1_(i+1)"' in page


def test_svg_needs_no_font_for_a_formula():
    source = render(heatmap(), "svg", Style(title=Maths(r"$\alpha$"))).decode()
    assert "<tspan" not in source
    assert source.count("<path") == render(heatmap(), "svg", Style(title="a")).decode().count("<path") + 1


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (r"$\nosuch$", r"Unknown symbol: \\nosuch"),
        (r"$\input{x}$", "Cannot set the maths"),
        (r"$x^$", "Cannot set the maths"),
        (r"$\text{a{b}}$", "braces do not pair up"),
        ("$5%$", r"write % and # as"),
        ("costs $5", "between two dollar signs"),
        (r"\Delta", "between two dollar signs"),
        ("$$x$$", "between two dollar signs"),
    ],
)
def test_bad_maths_is_refused_at_once(typed, message):
    with pytest.raises(BertologyError, match=message):
        Maths(typed)


def test_a_script_that_mathtext_lacks_is_refused_and_not_drawn_as_boxes():
    with pytest.raises(BertologyError, match=r"U\+7279"):
        heatmap().figure(title=Maths("特 $x$"))


def test_a_recipe_keeps_what_is_maths_and_what_is_not(tmp_path):
    figure = figure_of("curves", WORDS).edited(y_title=DELTA)
    first = figure.save(tmp_path / "a.pdf", recipe=True, names={"$a$": Maths(r"$\beta$")}, x_title="$x$")
    again = redraw(tmp_path / "a.recipe.json", tmp_path / "b.pdf").read_bytes()
    text = pdf_page(again).extract_text()
    assert again == first.read_bytes() and "Δ" in text and "β" in text and "$x$" in text


@pytest.mark.latex
@pytest.mark.filterwarnings("ignore:The limits")
def test_tikz_hands_formulas_to_latex_and_compiles_with_narrow_limits(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    x = np.array([0, 1, 1e5])
    far = Curves(series=(Series(name="a_b%", x=x, y=x, low=x - 1, high=x + 1),))
    title = Maths(r"$\alpha \in \mathbb{R}$, $β \text{ 5% \input}$ & more")
    source = far.save(tmp_path / "a.tikz", title=title, x_limits=(0, 2), y_limits=(0, 2)).read_text()
    assert r"$\alpha \in \mathbb{R}$" in source
    packages = source.split()[2].rstrip(".")  # those that the file says it needs
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}{packages}\begin{{document}}\input{{a.tikz}}\end{{document}}"
    )
    run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout[-2000:]
    text = pdf_page((tmp_path / "paper.pdf").read_bytes()).extract_text()
    assert "α" in text and "β" in text and "5%" in text and "input" in text and "$" not in text
