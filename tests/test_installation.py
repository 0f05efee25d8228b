"""The package as strangers get it."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_help_imports_nothing_heavy():
    script = "import sys\nfrom bertology.workbench.cli import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "pretrain" in finished.stdout
    assert not {"torch", "numpy", "pandas", "streamlit", "matplotlib"} & set(finished.stdout.split())


def test_a_mistake_is_one_message_and_status_2(cli, tmp_path):
    finished = cli("fill", tmp_path / "absent", "a [MASK]")
    assert (finished.status, finished.out, finished.err) == (
        2,
        "",
        f"Error: There is no folder '{tmp_path / 'absent'}'.\n",
    )


def test_it_works_beside_the_users_own_model_and_app(tiny_folder, tmp_path):
    for name in ("model", "app", "probes", "workbench"):
        (tmp_path / f"{name}.py").write_text("MINE = True\n")
    (tmp_path / "study.py").write_text(
        "import model, app, probes, workbench\n"
        "from bertology.workbench import Workbench\n"
        f"print(Workbench.load({str(tiny_folder())!r}).run('a cat').tokens[2], model.MINE and app.MINE)\n"
    )
    finished = subprocess.run([sys.executable, "study.py"], cwd=tmp_path, capture_output=True, text=True)
    assert finished.stdout == "cat True\n", finished.stderr


@pytest.mark.slow
def test_a_wheel_holds_every_file_and_runs_elsewhere(demo_workspace, tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    floors = ("model", "probes", "workbench", "app")
    for floor in floors:
        shutil.copytree(ROOT / floor, source / floor, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = {path.relative_to(source) for floor in floors for path in (source / floor).rglob("*") if path.is_file()}
    subprocess.run([sys.executable, "-m", "build", "--wheel", source], check=True, capture_output=True)

    # The dependencies are borrowed by path, which does not bring the editable install along.
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    install = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--no-deps"]
    subprocess.run([*install, *source.glob("dist/*.whl")], check=True, capture_output=True)
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert [file for file in files if not (packages / "bertology" / file).is_file()] == []

    shutil.copytree(demo_workspace, tmp_path / "runs")
    for arguments in (["demo", "--no-app"], ["figure", "demo", "The cats sleep.", "--head", "1-1", "-o", "a.html"]):
        subprocess.run([environment / "bin/bertology", *arguments], cwd=tmp_path, check=True)
    assert "sleep" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_workbench_does_not_wait_for_libraries_that_only_some_analyses_need():
    script = "import sys\nfrom bertology.workbench import Workbench\nprint(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "torch" in loaded and not {"sklearn", "scipy", "captum", "matplotlib", "plotly", "pydantic"} & loaded
