"""The real server, driven in Chromium."""

import io
import re
import shutil
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import psutil
import pypdf
import pypdfium2
import pytest
from PIL import Image
from playwright.sync_api import expect

from bertology.model import Bert, BertConfig, Checkpoint
from bertology.workbench import Workbench, ablate, load_result
from support.browser import chromium, served, settle

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(studied, tmp_path_factory):
    """Started in some folder with an empty home, beside files that must not be imported."""
    folder, home = tmp_path_factory.mktemp("elsewhere"), tmp_path_factory.mktemp("home")
    shutil.copytree(studied, folder / "runs")
    for name in ("app", "model", "streamlit"):
        (folder / f"{name}.py").write_text("raise SystemExit('imported the wrong file')")
    with served(folder, HOME=str(home), BERTOLOGY_WORKSPACE="runs") as process:
        process.workspace = folder / "runs"
        yield process


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        context = found.new_context(viewport={"width": 1280, "height": 1100})
        context.set_default_timeout(90_000)
        yield context


@pytest.fixture
def open_tab(server, browser):
    """Every tab fails its test if it asks for anything beyond our server, or if the server prints a traceback."""
    asked = []

    def go(page="", *, wait=True, **address):
        tab = browser.new_page()  # each has a session of its own
        tab.on("request", lambda request: asked.append(request.url))
        tab.received = []
        tab.on("websocket", lambda socket: socket.on("framereceived", lambda frame: tab.received.append(len(frame))))
        tab.goto(f"{server.address}/{page}?{urlencode({'model': 'small'} | address)}")
        if wait:
            settle(tab)
        return tab

    yield go
    for tab in browser.pages:
        tab.close()
    assert asked and not [url for url in asked if not url.startswith((server.address, "blob:", "data:"))]
    assert "Traceback" not in server.log.read_text()


def click_marker(tab, number):
    click(tab, tab.get_by_test_id("stPlotlyChart").first.locator(".scatterlayer .point").nth(number))


def type_into(tab, label, text):
    tab.get_by_label(label, exact=True).fill(text)
    tab.keyboard.press("Enter")
    settle(tab)


def click(tab, part):
    """As a hand does, since Plotly takes a click only on what the pointer has come to rest on."""
    box = part.bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    tab.wait_for_timeout(200)
    tab.mouse.down()
    tab.mouse.up()
    settle(tab)


def download(tab, chart, button):
    tab.get_by_role("button", name="Export").nth(chart).click()
    with tab.expect_download() as arriving:
        tab.get_by_role("button", name=button).click()
    tab.get_by_role("dialog").get_by_role("button", name="Close").click()
    settle(tab)
    return Path(arriving.value.path())


def test_the_main_journey(open_tab, server):
    tab = open_tab()
    click_marker(tab, 2)
    assert "head=2-1" in tab.url
    tab.get_by_label("Text", exact=True).fill("the cat sees the cat")
    tab.keyboard.press("Enter")
    settle(tab)
    expect(tab.get_by_test_id("stPlotlyChart").nth(1).locator(".ytick text")).to_have_count(7)
    (page,) = pypdf.PdfReader(download(tab, 1, "Download PDF")).pages
    assert page.extract_text().count("sees") == 2 and float(page.mediabox.width) == pytest.approx(
        7.7 / 2.54 * 72, abs=0.1
    )

    tab.get_by_role("link", name="Probes").click()
    tab.get_by_text("New probe").click()
    settle(tab)
    tab.get_by_role("button", name="Run", exact=True).click()
    expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
    settle(tab)
    tab.reload()
    expect(tab.get_by_text("probe upos on small: done")).to_be_visible()
    settle(tab)
    (saved,) = server.workspace.glob("results/probe-*")
    assert f"report={saved.name}" in tab.url

    written = saved.stat().st_mtime_ns
    assert "selectivity" in download(tab, 0, "Download the data").read_text()
    expect(tab.get_by_test_id("stPlotlyChart")).to_contain_text("Control task")
    assert saved.stat().st_mtime_ns == written and len(list(server.workspace.glob(".jobs/*"))) == 1

    tab.get_by_role("link", name="Attention").click()
    settle(tab)
    tab.reload()
    expect(tab.get_by_label("Text", exact=True)).to_have_value("the cat sees the cat")
    expect(tab.get_by_test_id("stPlotlyChart").nth(1)).to_contain_text("2-1")


def test_the_server_keeps_to_loopback_and_asks_nothing(open_tab, server):
    open_tab()
    sockets = psutil.Process(server.pid).net_connections()
    assert {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end} == {"127.0.0.1"}
    assert not any(word in server.log.read_text().lower() for word in ("email", "usage statistics", "watch"))


def test_labels_are_literal(open_tab):
    words = ["$$", "a_b%", "<b>x</b>", "<!--", "**x**", "=1+1", "特性", ":smile:"]
    text = " ".join(words)
    tab = open_tab(text=text, units="words", tokens=48)
    shown = tab.get_by_test_id("stPlotlyChart").nth(1).locator(".ytick text").all_text_contents()
    assert "".join(character for character in "".join(shown[-2:0:-1]) if character.isprintable()) == "".join(words)
    buttons = open_tab("predictions", text=text).locator('[class*="st-key-word-"] button')
    expect(buttons).to_have_text(re.findall(r"[A-Za-z0-9]+|\S", text))
    assert f"/{text}" in open_tab(model=f"/{text}").get_by_test_id("stAlert").first.inner_text().replace("\u2060", "")


def test_a_click_switches_a_head_off_while_four_other_browsers_see_the_intact_model(open_tab, server):
    wb = Workbench.load(server.workspace / "small")
    texts = [f"The {noun} [MASK] here." for noun in ("keys", "cat", "dogs", "girl", "cats")]
    tabs = [open_tab("interventions", wait=False, text=text, target="are", foil="is") for text in texts]
    settle(tabs[0])
    click_marker(tabs[0], 1)
    for tab, text, hooks in zip(tabs, texts, [ablate("1-2"), None, None, None, None], strict=True):
        expected = wb.intervene(text, hooks, target="are", foil="is")
        expect(tab.get_by_test_id("stMetricValue")).to_have_text(
            [f"{expected.intact:.3f}", f"{expected.intervened:.3f}"]
        )
    assert "off=1-2" in tabs[0].url


def test_144_heads_at_512_tokens_stay_small_and_clickable(open_tab, server):
    tokenizer = Workbench.load(server.workspace / "small").tokenizer
    model = Bert(BertConfig.sized("12L/48H/12A", vocab_size=tokenizer.vocab_size))
    Workbench(Checkpoint(model, tokenizer)).save(server.workspace / "wide")
    tab = open_tab(model="wide", text="the cats sleep . " * 130)
    expect(tab.get_by_text("cut to 512")).to_be_visible()
    assert 100_000 < sum(tab.received) < 5_000_000
    click_marker(tab, 7 * 12 + 10)
    assert "head=8-11" in tab.url


def head_shown(tab):
    return tab.get_by_test_id("stPlotlyChart").nth(1)


def test_back_and_forward_restore_each_view_also_across_pages(open_tab):
    tab = open_tab()
    click_marker(tab, 2)
    type_into(tab, "Text", "the dogs sleep")
    tab.get_by_role("link", name="Predictions").click()
    settle(tab)
    expect(tab.get_by_role("button", name="dogs", exact=True)).to_be_visible()
    entries = tab.evaluate("history.length")

    tab.go_back()
    expect(head_shown(tab)).to_contain_text("dogs")
    settle(tab)
    tab.go_back()
    expect(head_shown(tab)).to_contain_text("cabinet")
    expect(head_shown(tab)).to_contain_text("Head 2-1")
    expect(tab.get_by_label("Text", exact=True)).to_have_value("The keys to the cabinet [MASK] here.")
    settle(tab)
    tab.go_back()
    expect(head_shown(tab)).to_contain_text("Head 1-1")
    for _ in range(3):
        settle(tab)
        tab.go_forward()
    expect(tab.get_by_role("button", name="dogs", exact=True)).to_be_visible()
    assert tab.evaluate("history.length") == entries


def test_a_box_that_changes_its_form_with_the_model_keeps_its_text(open_tab, server, tiny_folder):
    shutil.copytree(tiny_folder("bert", "span"), server.workspace / "reader")
    tab = open_tab("predictions", text="Who sleeps?", pair="The cat sleeps.")
    for model, label in (("reader", "Passage"), ("small", "Second text (optional)")):
        tab.get_by_role("combobox", name="Model").click()
        tab.get_by_role("option", name=model).click()
        settle(tab)
        expect(tab.get_by_label(label)).to_have_value("The cat sleeps.")


def test_charts_follow_a_switch_to_the_dark_theme(open_tab):
    tab = open_tab()
    paper = head_shown(tab).locator(".main-svg").first
    expect(paper).to_have_css("background-color", "rgb(255, 255, 255)")
    tab.get_by_test_id("stMainMenu").get_by_role("button").click()
    tab.get_by_role("menuitemradio", name="Dark").click()
    expect(paper).to_have_css("background-color", "rgb(14, 17, 23)")
    expect(tab.locator(".stApp")).to_have_css("background-color", "rgb(14, 17, 23)")


def test_coloured_words_stay_apart_on_a_phone(open_tab):
    tab = open_tab("attribution", methods="saliency", text="the keys to the old cabinet near the girl [MASK] here .")
    tab.set_viewport_size({"width": 360, "height": 900})
    words = tab.frame_locator("iframe").first.get_by_text(re.compile("^(the|keys|to|old|cabinet|near|girl|here)$"))
    expect(words).to_have_count(10)
    tab.wait_for_timeout(500)
    boxes = [word.bounding_box() for word in words.all()]
    assert all(one["y"] < other["y"] or one["x"] + one["width"] <= other["x"] + 0.5 for one, other in pairwise(boxes))
    assert max(box["x"] + box["width"] for box in boxes) <= 360


def test_edits_reach_the_pdf_its_preview_and_its_python_and_no_other_figure(open_tab, tmp_path, monkeypatch):
    tab = open_tab()
    tab.get_by_role("button", name="Export").nth(1).click()
    dialog = tab.get_by_role("dialog")
    before = dialog.locator("img").get_attribute("src")
    dialog.get_by_text("Edit the figure").click()
    type_into(tab, "Title", "Agreement & $cost$")
    type_into(tab, "Limits of the values", "wide")
    expect(dialog).to_contain_text("“Limits of the values” takes LOW:HIGH")
    type_into(tab, "Limits of the values", "0:0.5")
    expect(dialog.locator("img")).not_to_have_attribute("src", before)
    with tab.expect_download() as arriving:
        dialog.get_by_role("button", name="Download PDF").click()
    (page,) = pypdf.PdfReader(downloaded := arriving.value.path()).pages
    assert "Agreement & $cost$" in page.extract_text() and "0.5" in page.extract_text()

    preview = Image.open(io.BytesIO(tab.request.get(dialog.locator("img").evaluate("image => image.src")).body()))
    drawn = pypdfium2.PdfDocument(downloaded)[0].render(scale=4).to_pil()
    small = [np.asarray(picture.convert("L").resize((60, 60)), float) for picture in (preview, drawn)]
    assert np.abs(small[0] - small[1]).mean() < 1.5 < small[0].std()
    monkeypatch.chdir(tmp_path)
    exec(dialog.get_by_test_id("stCode").inner_text(), {})
    assert (tmp_path / "head-1-1.pdf").read_bytes() == Path(downloaded).read_bytes()

    dialog.get_by_role("button", name="Close").click()
    click_marker(tab, 3)
    assert "Agreement" not in pypdf.PdfReader(download(tab, 1, "Download PDF")).pages[0].extract_text()


def test_a_click_on_a_circuits_head_opens_its_attention(open_tab, server):
    nodes = load_result(server.workspace / "results/circuit.json").describe(edges=12).nodes
    head = [node for node in nodes if re.fullmatch(r"\d-\d", node)][-1]
    tab = open_tab("inside", inside="circuit", head="1-1" if head != "1-1" else "1-2")
    click(tab, tab.get_by_test_id("stPlotlyChart").first.get_by_text(head, exact=True))
    expect(head_shown(tab)).to_contain_text(f"Head {head}")
    tab.get_by_role("button", name="Open on the Attention page").click()
    expect(tab.get_by_text("Rank heads by")).to_be_visible()
    expect(head_shown(tab)).to_contain_text(f"Head {head}")


def test_an_uploaded_table_becomes_a_study_with_a_table_for_latex(open_tab, server, tmp_path):
    rows = [f"The {noun}s [MASK] here.;are;is;<b>{noun}</b>" for noun in ("cat", "dog")]
    (file := tmp_path / "Stimuli März.csv").write_text("\n".join(["sentence;good;other;kind", *rows]), "cp1252")
    tab = open_tab("studies", studies="new", **{"study-conditions": 1, "study-off1": "2-1"})
    tab.get_by_test_id("stPopoverButton").first.click()
    tab.locator("input[type=file]").set_input_files(file)
    expect(tab.get_by_test_id("stMain").get_by_test_id("stAlert").first).to_contain_text("“Target column”")
    for label, column in (("Target column", "good"), ("Foil column", "other"), ("Split by", "kind")):
        settle(tab)
        tab.get_by_role("combobox", name=label).first.click()
        tab.get_by_role("option", name=column, exact=True).click()
    tab.keyboard.press("Escape")
    settle(tab)
    expect(tab.get_by_text("text = sentence, target = good, foil = other").first).to_be_visible()
    tab.get_by_role("button", name="Run", exact=True).click()
    expect(tab.locator("table.dataframe")).to_contain_text("<b>dog</b>")
    settle(tab)
    assert "no 2-1" in download(tab, 1, "Download LaTeX").read_text()
    expect(tab.get_by_role("combobox", name="Saved study")).to_have_value(re.compile("Stimuli März.csv"))


def test_a_visitor_keeps_their_jobs_in_a_new_tab_and_a_link_gives_them_to_nobody(studied, tmp_path, browser):
    shutil.copytree(studied, tmp_path / "runs")
    # The app does not take this spelling of 127.0.0.1 for loopback, so it serves visitors, and only on this machine.
    with served(tmp_path, "--host=127.1", BERTOLOGY_WORKSPACE="runs") as server:

        def go(context, address):
            tab = context.new_page()
            tab.goto(address)
            settle(tab)
            return tab

        ann, bob = browser.browser.new_context(), browser.browser.new_context()
        first = go(ann, f"{server.address}/predictions?model=small&predictions=pairs")
        first.get_by_role("button", name="Run", exact=True).click()
        expect(first.get_by_role("button", name="Cancel")).to_be_visible()
        (cookie,) = [one["value"] for one in ann.cookies() if one["name"] == "bertology-visitor"]
        assert cookie not in first.url + "".join(path.read_text() for path in tmp_path.glob("runs/.jobs/*/job.json"))
        expect(go(ann, server.address).get_by_text("score pairs on small: done")).to_be_visible()
        expect(go(ann, first.url).get_by_test_id("stPlotlyChart")).to_have_count(1)

        shared = go(bob, first.url)
        expect(shared.get_by_text("is someone else's")).to_be_visible()
        expect(shared.get_by_test_id("stSidebar")).not_to_contain_text("score pairs")
        for context in (ann, bob):
            context.close()
