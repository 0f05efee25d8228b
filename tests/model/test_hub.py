"""The Hub's client against a server of our own on loopback."""

import hashlib
import json
import re
import shutil
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import huggingface_hub
import pytest
import torch
from huggingface_hub import constants, hf_hub_download

from bertology.model import BertologyError, BertologyWarning
from bertology.model.progress import show_progress
from bertology.model.snapshots import step_of_revision
from bertology.workbench import Workbench, compare, load_result, run_experiment
from bertology.workbench.studies.groups import runs_among
from support.sentences import library_vectors, write_encoder, write_old_encoder

TEXTS = ["the cat saw a dog", "a dog sleeps"]


@pytest.fixture(params=["hub", "mirror"])
def server(request, tiny_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_folder(), tmp_path / "served")
    (folder / "tokenizer_config.json").unlink()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            hub.requests.append(self.path)
            repository, _, rest = self.path.partition("/resolve/")
            revision, _, name = rest.partition("/")
            commit = {"main": hub.latest, **hub.branches}.get(unquote(revision), revision)
            known, file = repository == "/lab/tiny", hub.folders.get(commit, folder) / name
            if known and not re.fullmatch("[a-f]{40}", commit):
                self.send_response(404)
                if request.param == "hub":
                    self.send_header("X-Error-Code", "RevisionNotFound")
                self.end_headers()
                return b""
            content = file.read_bytes() if known and file.is_file() else b""
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])  # older clients go on from a half-written file
            self.send_response(404 if not content else 206 if start else 200)
            if not content and request.param == "hub":  # a mirror's 404 does not say what is missing
                self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            return content[start:]

        def do_GET(self):
            content = self.do_HEAD()
            with suppress(ConnectionError):
                self.wfile.write(content[: len(content) // 2])
                if self.path.endswith(".safetensors"):
                    hub.second_half.wait(20)
                self.wfile.write(content[len(content) // 2 :])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.requests, hub.folder, hub.latest = [], folder, "a" * 40
        hub.branches, hub.folders = {}, {}  # a name's commit, and a commit's files
        hub.second_half = threading.Event()  # of the weights, which a test may hold back
        hub.second_half.set()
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
    assert tasks == {"Downloading lab/tiny"}
    server.requests.clear()
    assert Workbench.load("lab/tiny").checkpoint.fingerprint() == first.checkpoint.fingerprint()
    assert first.checkpoint.fingerprint() == tiny().checkpoint.fingerprint() and not server.requests


class Rerun(BaseException):
    """As Streamlit raises."""


def halfway(server, monkeypatch, action):
    """Hold the weights back after their first half, and act when that is reported."""
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1024)
    server.second_half.clear()
    size = (server.folder / "model.safetensors").stat().st_size
    return show_progress(lambda _, done, total, __: 0 < done < total == size and action())


def test_a_wait_that_is_abandoned_is_taken_up_by_the_next_load(server, tiny, monkeypatch):
    def rerun():
        raise Rerun

    with halfway(server, monkeypatch, rerun), pytest.raises(Rerun):
        Workbench.load("lab/tiny")
    server.requests.clear()
    with halfway(server, monkeypatch, server.second_half.set):
        assert Workbench.load("lab/tiny").checkpoint.fingerprint() == tiny().checkpoint.fingerprint()
    assert not any("safetensors" in path for path in server.requests)


def test_ctrl_c_ends_a_download(server, tmp_path, monkeypatch):
    def interrupt():
        threading.Timer(0.5, server.second_half.set).start()
        raise KeyboardInterrupt

    with halfway(server, monkeypatch, interrupt), pytest.raises(KeyboardInterrupt):
        Workbench.load("lab/tiny")
    assert not list(tmp_path.glob("hub/*/snapshots/*/model.safetensors"))
    assert Workbench.load("lab/tiny").config.layers


def test_what_other_threads_count_is_reported_in_the_callers(server, monkeypatch, capfd):
    """Xet has two bars, and moves them from a thread of its own."""
    heard, was_heard = [], threading.Event()

    def as_xet(name, file, *, tqdm_class, **options):
        if file == "model.safetensors":
            _, arrived = (tqdm_class(total=440_000_000, name="xet") for _ in range(2))
            threading.Thread(target=arrived.update, args=(120_000_000,)).start()
            was_heard.wait(5)
        return hf_hub_download(name, file, tqdm_class=tqdm_class, **options)

    def listener(*told):
        heard.append((threading.current_thread(), *told))
        if told[1] == 120_000_000:
            was_heard.set()

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", as_xet)
    with show_progress(listener):
        Workbench.load("lab/tiny")
    assert {thread for thread, *_ in heard} == {threading.current_thread()}
    assert ("Downloading lab/tiny", 120_000_000, 440_000_000, "120 of 440 MB") in [told[1:] for told in heard]
    assert heard[-1][2:] == (440_000_000, 440_000_000, "440 of 440 MB") and not capfd.readouterr().err


@pytest.mark.parametrize("switched_off", [False, True])
def test_no_network_is_said_at_once(server, monkeypatch, switched_off):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", switched_off)
    if not switched_off:
        server.shutdown()
        server.server_close()
    began = time.monotonic()
    with pytest.raises(BertologyError, match="Cannot download lab/tiny: there is no network") as raised:
        Workbench.load("lab/tiny")
    assert time.monotonic() - began < 5 and "--" not in str(raised.value) and not server.requests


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


def go_offline(server):
    server.shutdown()
    server.server_close()


@pytest.fixture
def branched(server, tiny_folder):
    server.branches = {"step_20k": "c" * 40, "refs/pr/1": "c" * 40}
    server.folders = {"c" * 40: tiny_folder("bert", "masked_word")}
    return server


@pytest.mark.parametrize(("revision", "step"), [("step_20k", 20000), ("refs/pr/1", None), ("c" * 40, None)])
def test_a_revision_is_its_own_model_and_then_loads_with_no_request(branched, tiny, revision, step):
    main, wb = Workbench.load("lab/tiny"), Workbench.load("lab/tiny", revision=revision)
    assert wb.checkpoint.fingerprint() == tiny("bert", "masked_word").checkpoint.fingerprint()
    assert (wb.name, wb.step, wb.provenance()["commit"]) == (f"lab/tiny@{revision}", step, "c" * 40)
    assert (main.step, main.fill_mask("a [MASK]").provenance["commit"]) == (None, "a" * 40)
    branched.requests.clear()
    assert Workbench.load(wb.name).provenance() == wb.provenance()
    assert Workbench.load("lab/tiny").provenance() == main.provenance() and not branched.requests
    assert main.checkpoint.fingerprint() == tiny().checkpoint.fingerprint() and "commit" not in tiny().provenance()


def test_a_revision_is_named_in_commands_and_studies(branched, cli, tmp_path):
    assert cli("fill", "lab/tiny@step_20k", "a [MASK]", "-o", tmp_path / "found.json").status == 0
    assert "c" * 40 in (tmp_path / "found.json").read_text()
    study = compare("score", ["the cat", "a dog"], models=["lab/tiny", "lab/tiny@step_20k"])
    assert [result.provenance["commit"] for result in study.results] == ["a" * 40, "c" * 40]


@pytest.fixture
def over_training(server, tiny_folder, tmp_path):
    """By revision, the scores of three checkpoints that differ."""
    scores = {}
    for revision, commit in {"step9": "c" * 40, "step100": "d" * 40, "step2k": "e" * 40}.items():
        wb = Workbench.load(tiny_folder())
        wb.model.embeddings.token.mul_(1 + len(scores))
        server.branches[revision], server.folders[commit] = commit, wb.save(tmp_path / revision)
        scores[f"lab/tiny@{revision}"] = wb.score(TEXTS).frame["score"].mean()
    return scores


@pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")
@pytest.mark.parametrize("server", ["hub"], indirect=True)
@pytest.mark.parametrize("way", ["list", "group", "workbenches", "command", "experiment"])
def test_revisions_at_several_steps_are_snapshots_of_one_seed(over_training, way, cli, tmp_path, no_figures):
    names, texts, saved = sorted(over_training), tmp_path / "texts.txt", tmp_path / "study.json"
    texts.write_text("\n".join(TEXTS))
    if way == "command":
        assert cli("score", names[0], texts, "--also", names[1], "--also", names[2], "-o", saved).status == 0
        study = load_result(saved)
    elif way == "experiment":
        (tmp_path / "a.toml").write_text(f"models = {names}\n[[analyses]]\nanalysis = 'score'\nsentences = 'texts.txt'")
        study = run_experiment(tmp_path / "a.toml", out=tmp_path / "out").study("score")
    else:
        models = {"list": names, "group": {"ours": names}, "workbenches": map(Workbench.load, names)}[way]
        study = compare("score", texts, models=models)
    assert study.places[["model", "step", "seed", "final"]].to_numpy().tolist() == [
        ["lab/tiny@step9..step2000", step, 0, step == 2000] for step in (9, 100, 2000)
    ]
    assert study.summary["step"].tolist() == [9, 100, 2000] and not any("seeds" in one for one in study.notices)
    assert [one["commit"] for one in study.provenance["models"]] == [letter * 40 for letter in "cde"]
    assert study.summary["mean"].tolist() == pytest.approx(list(over_training.values()))


def test_revisions_that_are_not_one_run_count_as_seeds_aloud(over_training):
    with pytest.warns(BertologyWarning, match="2 models of ours are revisions of lab/tiny, and count as independent"):
        compare("score", TEXTS, models={"ours": ["lab/tiny", "lab/tiny@step100", "lab/tiny@step2k"]})
    with pytest.raises(BertologyError, match="both step 2000 of one run"):
        compare("score", TEXTS, models=["lab/tiny@step2k", "lab/tiny@step2000"])


def test_runs_are_told_apart_by_all_but_the_step():
    names = ["a/b@seed1-step5-tokens1B", "a/b@seed2-step5", "a/b@seed1-step10-tokens2.5B", "a/c@step1", "a/b@v2"]
    assert list(runs_among(names).values()) == [[names[0], names[2]], [names[1]], [names[3]], [names[4]]]
    apart = [f"google/multiberts-seed_{seed}-step_{step}k" for step in (20, 100) for seed in (0, 1)]
    with pytest.warns(BertologyWarning, match="2 models of g are snapshots of one seed"):
        assert list(runs_among(apart, group="g").values()) == [apart[::2], apart[1::2]]
    assert list(runs_among(apart)) == apart


def test_a_half_cached_revision_is_completed_after_its_branch_has_moved(branched, tiny):
    hf_hub_download("lab/tiny", "config.json", revision="step_20k")
    branched.branches["step_20k"] = "a" * 40
    found = Workbench.load("lab/tiny@step_20k").provenance()
    assert (found["commit"], found["weights"]) == ("c" * 40, tiny("bert", "masked_word").checkpoint.fingerprint())


def test_a_revision_that_cannot_be_had_is_never_replaced_by_the_main_branch(branched):
    Workbench.load("lab/tiny")
    with pytest.raises(BertologyError, match="has no revision 'step7'"):
        Workbench.load("lab/tiny@step7")
    with pytest.raises(BertologyError, match="has no such model"):
        Workbench.load("lab/other@step7")
    go_offline(branched)
    with pytest.raises(BertologyError, match=r"lab/tiny@step_20k.*cannot be reached"):
        Workbench.load("lab/tiny@step_20k")


def test_folders_have_no_revisions_and_may_have_an_at_sign(server, tiny_folder, tmp_path):
    odd = shutil.copytree(tiny_folder(), tmp_path / "runs" / "mine@step5")
    shutil.copytree(tiny_folder(), tmp_path / "runs" / "run")
    assert Workbench.load(str(odd)).step is None and Workbench.load("mine@step5").name == str(odd)
    for name, revision, message in [
        (odd, "main", "is a folder"),
        (f"{odd}@main", None, "is a folder"),
        ("run@main", None, "is a folder"),
        ("run", "main", "is a folder"),
        ("lab/tiny@a", "b", "Give one"),
        ("lab/tiny@", None, "not ''"),
        ("lab/tiny", "../b", "not '../b'"),
        ("lab/tiny", 1000, "not 1000"),
    ]:
        with pytest.raises(BertologyError, match=message):
            Workbench.load(name, revision=revision)
    assert not server.requests


def test_the_step_in_a_revisions_name():
    steps = {"step0": 0, "step1000": 1000, "step_20k": 20000, "seed_3-step_1.1M": 1100000, "checkpoint-500": 500}
    steps |= {"stage2-step1000-tokens4B": 1000, "global_step40": 40, "ckpt-0007": 7}
    steps |= dict.fromkeys(["main", "v1.0", "1000", "step1_000", "step2e5", "step1.5", "step5-step6", "misstep3"])
    assert {name: step_of_revision(name) for name in steps} == steps


def test_a_sentence_encoders_files_come_down_once(server, tiny_folder, tmp_path):
    options = {"dense": [{"out_features": 8}], "prompts": {"a": "who ? "}, "default_prompt_name": "a"}
    folder = server.folders["a" * 40] = write_encoder(tmp_path / "a", tiny_folder("bert", "encoder"), "max", **options)
    found = Workbench.load("lab/tiny").embed_sentences(["the cat"])
    torch.testing.assert_close(found, library_vectors(folder, ["the cat"]))
    server.requests.clear()
    assert Workbench.load("lab/tiny").embed_sentences(["the cat"]).equal(found) and not server.requests


def test_a_cached_encoder_that_lacks_a_setting_is_completed_or_gives_no_vector(server, tiny_folder, tmp_path):
    server.folders["a" * 40] = write_old_encoder(tmp_path / "a", tiny_folder("bert", "encoder"), max_seq_length=9)
    Workbench.load("lab/tiny")
    (setting,) = tmp_path.glob("hub/*/snapshots/*/sentence_bert_config.json")
    setting.unlink()
    assert Workbench.load("lab/tiny").checkpoint.sentence_encoder.max_length == 9
    setting.unlink()
    go_offline(server)
    wb = Workbench.load("lab/tiny")
    with pytest.raises(BertologyError, match="cache has no sentence_bert_config"):
        wb.similarity("the cat", "a dog")
