import io
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import pytest
from PIL import Image

from bertology.model.errors import BertologyError, BertologyWarning, collect_notices
from bertology.workbench.figures import FORMATS, Style, panels, redraw, render
from support.figures import AWKWARD, KINDS, SENTENCE, figure_of, heatmap, lines, pdf_fonts, pdf_page

CM = 72 / 2.54


@pytest.mark.parametrize(
    ("width", "points"),
    [("acl-column", 7.7 * CM), ("acl-text", 16 * CM), ("neurips", 396), ("icml-column", 234), ("icml-text", 486),
     ("85mm", 8.5 * CM), ("200pt", 200)],
)  # fmt: skip
def test_the_pdf_is_exactly_as_wide_as_the_page(width, points):
    assert float(pdf_page(render(lines(), "pdf", Style(width=width))).mediabox.width) == pytest.approx(points, abs=1e-3)


@pytest.mark.parametrize("font", ["serif", "sans"])
def test_a_pdf_is_vector_with_literal_selectable_text_and_embedded_truetype(font, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no browser, no LaTeX
    page = pdf_page(render(heatmap(AWKWARD), "pdf", Style(font=font)))
    assert len(page.images) == 0
    assert [word for word in AWKWARD if word not in page.extract_text()] == []
    assert {(kind, program[:4]) for kind, program in pdf_fonts(page)} == {("/Type0", b"\0\1\0\0")}


def test_another_script_gets_a_fallback_font_or_a_notice_that_names_it(recwarn):
    with collect_notices() as notices:
        page = pdf_page(render(heatmap(("特性", "λόγος", "слово")), "pdf"))
    assert "λόγος" in page.extract_text() and "слово" in page.extract_text()
    assert all(program[:4] == b"\0\1\0\0" for _, program in pdf_fonts(page))  # PostScript outlines begin with OTTO
    if notices:
        assert "特 (U+7279)" in notices[0]
    else:
        assert "特性" in page.extract_text() and len(pdf_fonts(page)) >= 2


def test_a_character_that_no_font_has_is_named_once():
    with pytest.warns(BertologyWarning, match=r"U\+10FFF0") as notices:
        render(heatmap(("a", "\U0010fff0")), "png")
    assert len(notices) == 1


def test_svg_keeps_text_as_text_with_its_font():
    words = (*AWKWARD, "a\0\n", "\u200b")
    root = ElementTree.fromstring(render(heatmap(words), "svg", Style(width="icml-column")))
    assert root.get("width") == "234pt"
    assert {*AWKWARD, r"a\x00\n", r"\u200b"} <= {text.text for text in root.findall(".//{*}text")}
    assert "data:font/woff;base64," in root.find(".//{*}style").text and root.find(".//{*}image") is None


def test_a_png_has_the_pixels_and_the_dpi_asked_for():
    picture = Image.open(io.BytesIO(render(lines(), "png", Style(width="acl-column", dpi=200))))
    assert picture.width == round(7.7 / 2.54 * 200) and picture.info["dpi"] == pytest.approx((200, 200), abs=0.01)


@pytest.mark.filterwarnings("ignore:512 labels do not fit")
def test_a_heatmap_of_512_tokens_stays_under_2_mb_with_a_pixel_for_each_cell():
    large = heatmap(tuple(f"w{index % 40}" for index in range(512)))
    files = {format: render(large, format, Style(width="acl-text")) for format in ("pdf", "svg", "html")}
    assert max(map(len, files.values())) < 2_000_000
    assert [image.image.size for image in pdf_page(files["pdf"]).images] == [(512, 512)]
    with pytest.raises(BertologyError, match="token range"):
        render(large, "tikz", Style(width="acl-column"))


def test_the_users_settings_neither_change_nor_matter(tmp_path):
    plain = render(heatmap(), "pdf")
    theirs = {"pdf.fonttype": 3, "font.size": 30, "savefig.bbox": "tight", "text.usetex": True, "axes.grid": True}
    with matplotlib.rc_context(theirs):
        before = dict(matplotlib.rcParams.copy())
        assert render(heatmap(), "pdf") == plain
        heatmap().figure(width="neurips").savefig(tmp_path / "changed.pdf")
        assert dict(matplotlib.rcParams.copy()) == before
    page = pdf_page((tmp_path / "changed.pdf").read_bytes())
    assert page.mediabox.width == 396 and {kind for kind, _ in pdf_fonts(page)} == {"/Type0"}


@pytest.mark.slow
def test_threads_do_not_disturb_each_other():
    styles = [Style(font="serif"), Style(font="sans", font_size=9)] * 2
    serial = [render(lines(), "pdf", style) for style in styles[:2]]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda style: render(lines(), "pdf", style), styles)) == serial * 2


@pytest.mark.parametrize("format", FORMATS)
def test_a_recipe_gives_the_same_bytes_from_another_folder(format, tmp_path):
    path = heatmap().save(tmp_path / "first" / f"head.v2.{format}", recipe=True, width="9cm", font="sans", title="")
    original = path.read_bytes()
    path.unlink()
    moved = path.parent.rename(tmp_path / "moved")
    assert redraw(moved / "head.v2.recipe.json").read_bytes() == original
    assert (moved / "head.v2.recipe.json").stat().st_size < 1000


@pytest.mark.slow
def test_every_kind_survives_a_recipe_and_can_change_size(tmp_path):
    everything = panels([figure_of(kind, SENTENCE) for kind in KINDS], columns=2)
    style = {"width": "acl-text", "title": "All"}
    with pytest.warns(BertologyWarning, match="more than a page"):
        everything.save(tmp_path / "all.html", recipe=True)
        again = redraw(tmp_path / "all.recipe.json", tmp_path / "all.svg", **style)
        assert again.read_bytes() == render(everything, "svg", Style(**style))


@pytest.mark.slow
def test_another_process_writes_the_same_bytes_without_pyplot():
    script = """
import hashlib, sys
from bertology.workbench.figures import FORMATS, render
from support.figures import heatmap
print([hashlib.sha256(render(heatmap(("特性", "a", "שלום")), format)).hexdigest() for format in FORMATS])
assert not {"matplotlib.pyplot", "torch"} & set(sys.modules)
"""
    environments = ({**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)} for seed in "12")
    first, second = (subprocess.check_output([sys.executable, "-c", script], env=env) for env in environments)
    assert first == second


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade"),
        ({"format": "other"}, "not a figure recipe"),
        ({"style": {"colour": "red"}}, "damaged"),
        ({"numbers": "gone.json"}, "Cannot read .*gone.json"),
    ],
)
def test_a_bad_recipe_is_refused(change, message, tmp_path):
    lines().save(tmp_path / "a.html", recipe=True)
    recipe = tmp_path / "a.recipe.json"
    recipe.write_text(json.dumps(json.loads(recipe.read_text()) | change))
    with pytest.raises(BertologyError, match=message):
        redraw(recipe)


def test_a_recipe_writes_only_beside_itself(tmp_path):
    lines().save(tmp_path / "inner" / "a.html", recipe=True)
    recipe = tmp_path / "inner" / "a.recipe.json"
    recipe.write_text(json.dumps(json.loads(recipe.read_text()) | {"file": "../b.html"}))
    assert redraw(recipe) == tmp_path / "inner" / "b.html"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"width": "acl"}, "acl-column"), ({"width": 8}, "8cm"), ({"width": "1mm"}, "between"), ({"dpi": 0}, "dpi"),
     ({"font": "Arial"}, "serif, sans"), ({"width": "100in", "height": "100in", "dpi": 2400}, "too large")],
)  # fmt: skip
def test_a_bad_style_is_refused_and_nothing_is_written(options, message, tmp_path):
    with pytest.raises(BertologyError, match=message):
        lines().save(tmp_path / "a.png", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.latex
@pytest.mark.filterwarnings("ignore:pdflatex cannot set", "ignore:No installed font")
def test_tikz_and_booktabs_compile_and_print_labels_literally(tmp_path):
    import pandas as pd

    from bertology.workbench.figures import to_booktabs

    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    words = (*AWKWARD, "grüßt", "„a“", '"', "特性")
    figures = {"map": heatmap(words), "lines": lines(words, highlight=(1,)), "curves": figure_of("curves", words[:4])}
    for name, figure in figures.items():
        figure.save(tmp_path / f"{name}.tikz", width="icml-column")
    (tmp_path / "table.tex").write_text(to_booktabs(pd.DataFrame({"a_b": words, "value": -0.5})), encoding="utf-8")
    measured = r"\sbox0{\input{map.tikz}}\typeout{WIDTH \the\wd0}\usebox0\newpage"
    body = measured + "".join(rf"\input{{{name}}}\newpage" for name in ("lines.tikz", "curves.tikz", "table.tex"))
    packages = r"\usepackage[T1]{fontenc}\usepackage{tikz,booktabs}"
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    assert float(run.stdout.split("WIDTH ")[1].split("pt")[0]) == pytest.approx(3.25 * 72.27, abs=0.01)

    from pypdf import PdfReader

    slots = str.maketrans("\xff\x12\x10", "ß„“", " ")  # LaTeX's bitmap fonts give their T1 slots, not Unicode
    texts = [page.extract_text().translate(slots) for page in PdfReader(tmp_path / "paper.pdf").pages]
    for text in (texts[0], texts[1], texts[3]):
        assert [word for word in words[:-1] if word not in text] == []
    assert "[U+7279][U+6027]" in texts[3]

    (tmp_path / "paper.tex").write_text(  # and with no choice of font or encoding
        rf"\documentclass{{article}}\usepackage{{tikz,booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
