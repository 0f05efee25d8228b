"""The manual's commands and snippets run, and its links and names exist."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from bertology.model import BertologyError
from bertology.workbench import Workbench
from bertology.workbench.cli.main import build
from manual import outputs, running
from manual.markdown import BLOCK

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITHOUT_OUTPUTS = [page for page in PAGES if page not in outputs.PAGES.values()]  # test_manual.py runs the others


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        if words := shlex.split(os.path.expandvars(line), comments=True):
            yield words


@pytest.fixture
def beside_the_demo(demo_workspace):
    with running.beside_the_demo(demo_workspace):
        yield


@pytest.mark.slow
@pytest.mark.usefixtures("beside_the_demo")
@pytest.mark.parametrize(
    "page", [page for page in WITHOUT_OUTPUTS if any(not skip for skip, *_ in blocks(page))], ids=lambda page: page.name
)
def test_the_blocks_of_a_page_run_in_order(page, cli, monkeypatch):
    names = {}
    for skipped, language, code in blocks(page):
        if language == "python" and not skipped:
            exec(code, names)
        elif language == "bash" and not skipped and " > " in code:  # only a real shell redirects
            monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
            subprocess.run(["bash", "-e", "-c", code], check=True)
            continue
        for words in commands(code) if language == "bash" and not skipped else ():
            if "=" in words[0]:
                monkeypatch.setenv(*words[0].split("=", 1))
            else:
                finished = cli(*words[1:])
                assert (words[0], finished.status) == ("bertology", 0), f"{shlex.join(words)}\n{finished.err}"


@pytest.mark.slow
@pytest.mark.usefixtures("beside_the_demo")
def test_the_readmes_commands_run(cli):
    (script,) = [code for skipped, language, code in blocks(ROOT / "README.md") if language == "bash" and not skipped]
    assert {cli(*words[1:]).status for words in commands(script)} == {0}


@pytest.mark.slow
@pytest.mark.usefixtures("beside_the_demo")
def test_each_of_our_calls_beside_those_of_other_tools_runs():
    page, names = (ROOT / "docs/coming-from.md").read_text("utf-8"), {}
    exec(BLOCK.search(page)[3], names)
    rows = re.findall(r"^\|(?! To \||-).*", page, re.M)
    assert len(rows) > 30
    for row in rows:
        assert eval(re.fullmatch(r".*\| `([^`]+)` \|", row)[1], names) is not None, row


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_blocks_that_are_not_run_use_real_flags(page):
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists(), link
    for skipped, language, code in blocks(page):
        if language == "python":
            compile(code, page.name, "exec")
        for words in commands(code) if language == "bash" and skipped else ():
            if words[0] == "bertology":
                command = command_tree()
                for word in words[1:3]:
                    command = getattr(command, "commands", {word: command})[word]
                flags = {flag for option in command.params for flag in option.opts + option.secondary_opts}
                assert {word for word in words if word.startswith("--")} <= flags, words


def command_tree():
    from typer.main import get_command

    return get_command(build())


def test_findings_without_their_data_are_skipped_with_the_reason(tmp_path, monkeypatch):
    def offline(name):
        raise BertologyError(f"Get {name} from the Hub.")

    monkeypatch.setattr(Workbench, "load", offline)
    script = runpy.run_path(str(ROOT / "examples/reproduce.py"))
    script["main"](["--out", str(tmp_path / "page.md"), "--wikipedia", str(tmp_path / "absent")])
    page = (tmp_path / "page.md").read_text(encoding="utf-8")
    assert page.count("Skipped.") == page.count("\n### ") == 8 and "WikiExtractor" in page
    assert page.endswith((ROOT / "docs/reproduction.md").read_text("utf-8").partition("<!-- end of findings -->")[2])
