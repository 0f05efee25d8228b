"""The real server, driven in Chromium."""

import re
import shutil
from pathlib import Path
from urllib.parse import urlencode

import psutil
import pypdf
import pytest
from playwright.sync_api import expect

from bertology.model import Bert, BertConfig, Checkpoint
from bertology.workbench import Workbench, ablate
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
    marker = tab.get_by_test_id("stPlotlyChart").first.locator(".scatterlayer .point").nth(number)
    box = marker.bounding_box()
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
