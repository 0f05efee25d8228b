import json
import shutil

import pytest


@pytest.fixture
def edited(tiny_folder, tmp_path):
    """`edited(family, head, config={...}, tokenizer_config={...})`: a copy of a tiny model with changed JSON files.

    A value of `...` removes its key.
    """

    def make(family="bert", head="pretraining", **files):
        folder = shutil.copytree(tiny_folder(family, head), tmp_path / f"model-{len(list(tmp_path.iterdir()))}")
        for name, changes in files.items():
            path = folder / f"{name}.json"
            document = (json.loads(path.read_text("utf-8")) if path.exists() else {}) | changes
            path.write_text(json.dumps({key: value for key, value in document.items() if value is not ...}))
        return folder

    return make
