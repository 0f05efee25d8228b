"""What docs/architecture.md says of the code."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
FOLDERS = ("model", "probes", "workbench", "app")

WITH_A_NEW_FILE = """
import json, sys
from bertology.workbench import analyses
from bertology.workbench.cli import main

folder, model, table = sys.argv[1:]
analyses.__path__.append(folder)

def command(*words):
    try:
        main(list(words))
    except SystemExit as stop:
        assert stop.code == 0

command("--help")
assert "torch" not in sys.modules
command("fertility", model, table, *"--column text=body --by genre --format csv -o a.json -o a.svg".split())

from bertology.workbench import Workbench, load_result

found = Workbench.load(model).fertility(table, columns={"text": "body"}, by=["genre"])
assert found.frame.equals(load_result("a.json").frame)
assert json.dumps(found.provenance) == json.dumps(load_result("a.json").provenance)
print(*found.provenance)
"""


def test_the_manuals_new_analysis_has_a_method_a_command_and_full_provenance(tiny_folder, tmp_path):
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.DOTALL)
    assert len(source.splitlines()) <= 32
    (tmp_path / "new").mkdir()
    (tmp_path / "new/fertility.py").write_text(source)
    (tmp_path / "rows.csv").write_text("body,genre\nthe cat,known\nwe sleep,known\nthe xyz,spelt\n")

    arguments = [sys.executable, "-c", WITH_A_NEW_FILE, tmp_path / "new", tiny_folder(), "rows.csv"]
    finished = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)

    assert finished.returncode == 0, finished.stderr
    assert re.search(r"fertility +Count the pieces a word\.", finished.stdout)
    assert "genre,count,pieces,low,high\nknown,2,1.0,1.0,1.0\nspelt,1,2.0,,\n" in finished.stdout
    recorded = set(finished.stdout.splitlines()[-1].split())
    assert {
        "analysis",
        "model",
        "weights",
        "texts",
        "texts_hash",
        "columns",
        "by",
        "interventions",
        "versions",
    } <= recorded
    assert "spelt" in (tmp_path / "a.svg").read_text("utf-8")


def test_no_module_imports_in_a_circle():
    """import-linter compares siblings, and so misses a circle through a package's own `__init__`."""
    graph = grimp.build_graph(*(f"bertology.{folder}" for folder in FOLDERS), cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 200


def test_no_two_classes_have_one_name():
    files = defaultdict(list)
    for path in (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                files[node.name].append(path)
    assert "Workbench" in files and {name: paths for name, paths in files.items() if paths[1:]} == {}
