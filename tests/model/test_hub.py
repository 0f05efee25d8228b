"""The Hub's client against a server of our own on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_hub_download

from bertology.model import BertologyError, BertologyWarning
from bertology.model.progress import show_progress
from bertology.workbench import Workbench


@pytest.fixture(params=["hub", "mirror"])
def server(request, tiny_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_folder(), tmp_path / "served")
    (folder / "tokenizer_config.json").unlink()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            hub.requests.append(self.path)
            repository, _, rest = self.path.partition("/resolve/")
            revision, _, name = rest.partition("/")
            known, file = repository == "/lab/tiny", folder / name
            content = file.read_bytes() if known and file.is_file() else b""
            self.send_response(200 if content else 404)
            if not content and request.param == "hub":  # a mirror's 404 does not say what is missing
                self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
            self.send_header("X-Repo-Commit", hub.latest if revision == "main" else revision)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.requests, hub.folder, hub.latest = [], folder, "a" * 40
        address = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.shutdown()


def test_a_download_reports_progress_and_then_loads_with_no_request(server, tiny):
    tasks = set()
    with show_progress(lambda task, *_: tasks.add(task)):
        first = Workbench.load("lab/tiny")
    assert tasks == {"Downloading the model"}
    server.requests.clear()
    assert Workbench.load("lab/tiny").checkpoint.fingerprint() == first.checkpoint.fingerprint()
    assert first.checkpoint.fingerprint() == tiny().checkpoint.fingerprint() and not server.requests


def test_a_model_that_the_hub_lacks(server):
    with pytest.raises(BertologyError, match="has no such model"):
        Workbench.load("lab/other")


def test_another_architecture_is_refused_before_its_weights_come_down(server):
    (server.folder / "config.json").write_text('{"model_type": "t5"}')
    with pytest.raises(BertologyError, match="'t5' model"):
        Workbench.load("lab/tiny")
    assert not any("safetensors" in path for path in server.requests)


def test_a_hub_that_cannot_be_reached(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(BertologyError, match="cannot be reached"):
        Workbench.load("lab/tiny")


@pytest.mark.parametrize("latest", ["a" * 40, "b" * 40], ids=["same revision", "moved on"])
@pytest.mark.parametrize("cached", [(), ("tokenizer.json",), ("tokenizer.json", "model.safetensors")])
def test_a_half_filled_cache_is_completed_in_its_own_revision(server, tmp_path, cached, latest):
    (server.folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    for name in ("config.json", *cached):
        hf_hub_download("lab/tiny", name)
    server.latest = latest
    assert not Workbench.load("lab/tiny").tokenizer.backend.normalizer.lowercase
    assert [path.name for path in tmp_path.glob("hub/*/snapshots/*")] == ["a" * 40]
    server.requests.clear()
    Workbench.load("lab/tiny")
    assert not server.requests


def test_a_cache_that_cannot_be_completed_loads_with_a_notice(server):
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        hf_hub_download("lab/tiny", name)
    server.shutdown()
    server.server_close()
    with pytest.warns(BertologyWarning, match="no tokenizer_config.json for lab/tiny"):
        Workbench.load("lab/tiny")


def test_the_files_of_an_older_tokenizer_and_of_other_libraries_come_down(server, tiny_folder, tiny):
    shutil.copytree(tiny_folder("roberta"), server.folder, dirs_exist_ok=True)
    tiny("roberta").tokenizer.backend.model.save(str(server.folder))
    (server.folder / "tokenizer.json").unlink()
    (server.folder / "modules.json").write_text("[]")
    wb = Workbench.load("lab/tiny")
    assert wb.encode("The cat").ids == tiny("roberta").encode("The cat").ids and wb.config.sentence_model


def test_another_tokenizer_is_refused_before_the_weights_come_down(server):
    path = server.folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"tokenizer_class": "BertJapaneseTokenizer"}))
    with pytest.raises(BertologyError, match="BertJapaneseTokenizer"):
        Workbench.load("lab/tiny")
    assert not any("safetensors" in path for path in server.requests)


def test_an_adapter_on_the_hub_names_its_base(server):
    (server.folder / "config.json").unlink()
    (server.folder / "adapter_config.json").write_text('{"base_model_name_or_path": "lab/base"}')
    with pytest.raises(BertologyError, match="an adapter for lab/base"):
        Workbench.load("lab/tiny")
