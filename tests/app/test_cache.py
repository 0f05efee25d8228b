from bertology.app import cache, calls


def test_an_edit_deep_in_a_data_folder_is_seen(tmp_path):
    (file := tmp_path / "texts/sub/a.txt").parent.mkdir(parents=True)
    for text in ("One.", "Another."):
        file.write_text(text)
        assert calls.call("read_texts", calls.Stored(tmp_path / "texts")).value() == [text]


def test_a_retrained_model_is_not_served_stale(visit, workspace):
    load = calls.call("Workbench.load", calls.Stored(workspace / "small"))
    before = load.value()
    assert load.value() is before
    (workspace / "small/snapshots/step-0000000/model.safetensors").replace(workspace / "small/model.safetensors")
    assert load.value().checkpoint.fingerprint() != before.checkpoint.fingerprint()


def test_the_cache_is_bounded_by_what_traces_hold(workspace, monkeypatch):
    monkeypatch.setattr(cache, "_cache", type(cache._cache)(5 * 2**20, getsizeof=cache._cache.getsizeof))
    traces = [
        calls.call("Workbench.load", calls.Stored(workspace / "small")).then("run", "cats " * n) for n in range(30, 40)
    ]
    sizes = [cache._size(trace.value()) for trace in traces]
    assert len(cache._cache) < 5 and sizes[0] > traces[0].value().attention.nbytes
