import functools
import hashlib
import http.server
import json
import re
import socket
import threading

import pytest

from bertology.model import BertologyError
from bertology.model.errors import collect_notices
from bertology.workbench.data import DataSet, catalogue, data_hash, data_sets, read_bio, read_wic, resolve
from bertology.workbench.workspace import workspace

FILES = {"train.bio": b"Al\tB-PER\n", "dev.bio": b"Bo\tB-PER\n"}


@pytest.fixture
def requests(write, tmp_path, monkeypatch):
    """Serves the data set `toy` on loopback, and gives the list of paths asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_message(self, *_):
            pass

    for name, content in FILES.items():
        write(f"served/maker/toy/c0ffee/{name}", content)
    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "served"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    toy = DataSet(
        name="toy",
        description="Names",
        layout="bio",
        licence="CC0",
        credit="A. Maker",
        home="",
        parts={"train": ("train.bio",), "dev": ("dev.bio",)},
        repository="maker/toy",
        commit="c0ffee",
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()},
    )
    monkeypatch.setitem(data_sets(), "toy", toy)
    monkeypatch.setattr(catalogue, "_HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("BERTOLOGY_DATA", raising=False)
    yield asked
    server.shutdown()
    server.server_close()


def test_a_name_stands_for_its_files_and_is_downloaded_once(requests, notices):
    assert read_bio("toy:dev", split="train")[0].words == read_bio("toy", split="dev")[0].words == ("Bo",)
    assert requests == ["/maker/toy/c0ffee/dev.bio"]
    assert notices == ["Downloaded toy (CC0), by A. Maker."]
    assert data_hash("toy:dev") == hashlib.sha256(FILES["dev.bio"]).hexdigest()
    with pytest.raises(BertologyError, match=r"Unknown part of toy 'test'. Choose from: train, dev"):
        resolve("toy", split="test")


def test_get_and_list(requests, cli):
    def status():
        return {row["name"]: row["status"] for row in json.loads(cli("data", "list", "--format", "json").out)}["toy"]

    assert status() == "to download"
    finished = cli("data", "get", "toy")
    assert finished.out.split() == [str(workspace() / "data" / "toy" / name) for name in FILES]
    assert "Licence: CC0" in finished.err and "A. Maker" in finished.err
    assert status() == "here"
    assert "CC0; A. Maker" in cli("data", "list").out
    assert cli("data", "get", "tyo").status == 2


def test_the_users_own_folder_comes_first(requests, write, tmp_path, monkeypatch, notices):
    monkeypatch.setenv("BERTOLOGY_DATA", str(tmp_path / "own"))
    path = write("own/toy/dev.bio", FILES["dev.bio"])
    assert resolve("toy:dev") == [path] and not notices
    path.write_text("Cy\tO\n")
    assert resolve("toy:dev") == [path] and "not the pinned release" in notices[0]
    assert not requests


def test_a_download_with_another_hash_is_not_kept(requests, write):
    write("served/maker/toy/c0ffee/dev.bio", "changed")
    with pytest.raises(BertologyError, match="pinned SHA-256"):
        resolve("toy:dev")
    assert not list((workspace() / "data" / "toy").iterdir())


@pytest.mark.parametrize("page", ["<!DOCTYPE html>\n<title>Blocked</title>", "\r\n<HTML><BODY>Sign in</BODY></HTML>"])
def test_a_proxys_page_with_status_200_is_a_network_error(requests, write, page):
    write("served/maker/toy/c0ffee/dev.bio", page)
    with pytest.raises(BertologyError, match=r"Cannot download toy \(the network answered with a web page"):
        resolve("toy:dev")
    assert not list((workspace() / "data" / "toy").iterdir())


def test_a_download_is_as_readable_as_any_new_file(requests, write):
    assert resolve("toy:dev")[0].stat().st_mode == write("plain.txt", "").stat().st_mode


def test_without_a_network_the_message_says_which_file_goes_where(requests, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # ours, and not listening
        monkeypatch.setattr(catalogue, "_HOST", f"http://127.0.0.1:{silent.getsockname()[1]}")
        target = re.escape(str(workspace() / "data" / "toy" / "dev.bio"))
        with pytest.raises(BertologyError, match=rf"no connection.*/maker/toy/c0ffee/dev\.bio .* save it as {target}"):
            resolve("toy:dev")


def test_a_set_without_a_pinned_source_is_never_downloaded(requests):
    with pytest.raises(BertologyError, match=r"Get it from https://pilehvar.* save dev\.data\.txt as"):
        resolve("wic:dev")
    assert not requests


def test_every_download_is_pinned():
    downloadable = [entry for entry in data_sets().values() if entry.repository]
    assert len(downloadable) == 10
    for entry in downloadable:
        assert re.fullmatch("[0-9a-f]{40}", entry.commit)
        assert all(re.fullmatch("[0-9a-f]{64}", entry.sha256[file]) for part in entry.parts.values() for file in part)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(BertologyError, match="Did you mean the data set ud-en-ewt"):
        resolve("ud-en-etw:dev")


def test_a_folder_of_parts_never_mixes_them_silently(write, tmp_path, notices):
    for name, content in FILES.items():
        write(f"set/{name}", content)
    assert [sentence.words for sentence in read_bio(tmp_path / "set", split="train")] == [("Al",)]
    assert len(read_bio(tmp_path / "set")) == 2 and "read together" in notices[-1]
    with pytest.raises(BertologyError, match="has no test file"):
        read_bio(tmp_path / "set", split="test")


def test_hashing_a_folder_does_not_claim_that_its_parts_were_read_together(tmp_path):
    for name, content in (*FILES.items(), ("stats.xml", b"<a/>")):
        (tmp_path / name).write_bytes(content)
    with collect_notices() as notices:
        data_hash(tmp_path, split="train")
    assert notices == []


@pytest.mark.parametrize("name", ["dev.{}.txt", "dev_{}.txt", "{}.txt"])
def test_the_hash_covers_every_file_of_labels_that_the_reader_of_senses_finds(tmp_path, name):
    (path := tmp_path / name.format("data")).write_text("bank\tN\t1-1\tthe bank\ta bank\n")
    found = {}
    for label in "TF":
        (tmp_path / name.format("gold")).write_text(label)
        found[data_hash(path)] = read_wic(path)[0].same
    assert list(found.values()) == [True, False]
