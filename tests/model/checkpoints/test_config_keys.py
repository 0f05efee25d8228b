"""What config.json says, against transformers on the same folder."""

import json
import shutil

import pytest

from bertology.model.checkpoints import load_checkpoint, save_checkpoint


@pytest.mark.parametrize(
    ("head", "problem", "flags"),
    [
        ("sequence", "regression", (True, False)),
        ("sequence", "multi_label_classification", (False, True)),
        ("number", "multi_label_classification", (False, True)),
        ("number", "regression", (False, False)),
    ],
)
def test_the_problem_type_is_read_and_saved(tiny, tiny_folder, tmp_path, head, problem, flags):
    folder = shutil.copytree(tiny_folder("bert", head), tmp_path / "model")
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"problem_type": problem}))
    checkpoint = load_checkpoint(folder)
    assert (checkpoint.model.config.regression, checkpoint.model.config.multi_label) == flags
    saved = save_checkpoint(checkpoint, tmp_path / "saved")
    assert json.loads((saved / "config.json").read_text())["problem_type"] == problem
    if problem == "regression":
        assert checkpoint.fingerprint() == tiny("bert", head).checkpoint.fingerprint()
