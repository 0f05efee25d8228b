"""The Hub's client against a server of our own on loopback."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from bertology.model import BertologyError
from bertology.model.progress import show_progress
from bertology.workbench import Workbench


@pytest.fixture(params=["hub", "mirror"])
def server(request, tiny_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_folder(), tmp_path / "served")
    (folder / "tokenizer_config.json").unlink()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            hub.requests.append(self.path)
            repository, _, name = self.path.partition("/resolve/main/")
            known, file = repository == "/lab/tiny", folder / name
            content = file.read_bytes() if known and file.is_file() else b""
            self.send_response(200 if content else 404)
            if not content and request.param == "hub":  # a mirror's 404 does not say what is missing
                self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.requests, hub.folder = [], folder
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
