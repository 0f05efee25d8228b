"""Our own vectors, at any site and in ELMo's layout."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

from bertology.workbench import BertologyError, BertologyWarning, OutsideVectors, ablate, probe, read_conllu

SENTENCES = [["the", "cats", "sat"], ["a", "xyz"], ["the", "cats", "sat"], ["and", "/", "or", "café"]]


@pytest.mark.parametrize("site", ["layer.2.mlp_post", "layer.*.attn_out", "layer.1.head.2.z", "embed.token"])
def test_embed_reads_any_site_as_a_trace_has_it(site, tiny):
    (found,), trace = tiny().embed([SENTENCES[1]], site=site), tiny().run(SENTENCES[1])
    value = trace[site].reshape(-1, *trace[site].shape[-2:])
    expected = [value[:, start:end].mean(1) for start, end in trace.alignment.text_word_spans]
    torch.testing.assert_close(found, torch.stack(expected, 1))


@pytest.mark.parametrize(
    ("site", "message"),
    [("layer.1.pattern", "not a vector for each"), (["layer.1.out", "layer.1.mlp_post"], "must have one width")],
)
def test_sites_that_make_no_array_are_refused(site, message, tiny):
    with pytest.raises(BertologyError, match=message):
        tiny().embed(SENTENCES, site=site)


def test_a_dump_has_elmos_layout(tiny, tmp_path):
    path = tiny().write_vectors(SENTENCES, tmp_path / "ours.hdf5", pooling="last")
    with h5py.File(path) as file:
        assert set(file) == {"0", "1", "2", "3", "sentence_to_index"}
        assert json.loads(file["sentence_to_index"][0]) == {"the cats sat": "2", "a xyz": "1", "and / or café": "3"}
        for number, expected in enumerate(tiny().embed(SENTENCES, "last")):
            np.testing.assert_array_equal(file[str(number)], expected.numpy(), strict=True)


@pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")
def test_a_dump_that_the_command_wrote_gives_the_models_own_probe(files, tiny_folder, cli, tmp_path):
    # To an uncased model, the second half repeats the first.
    (train := tmp_path / "train.conllu").write_text(
        "\n".join([text := files.train.read_text(), text.replace("cat", "Cat")])
    )
    assert len(read_conllu(train)) == 80
    dump = tmp_path / "ours.h5"
    assert cli("embed", tiny_folder(), train, files.test, "-o", dump).status == 0
    own, read = (
        probe(one, "upos", train=train, test=files.test, controls="control-task") for one in (tiny_folder(), dump)
    )
    pd.testing.assert_frame_equal(*(one.frame.drop(columns=["model", "step"]) for one in (own, read)))


def test_the_stream_of_a_pre_norm_model_does_not_pass_for_its_hidden_states(tiny, tmp_path):
    path = tiny("gpt2").write_vectors(SENTENCES, tmp_path / "ours.h5", site=["embed.out", "layer.*.out"])
    with pytest.warns(BertologyWarning, match="counted from 0"):
        OutsideVectors.load(path).embed(SENTENCES[:1])


@pytest.mark.parametrize(
    ("options", "notice"),
    [
        ({"site": "layer.*.mid", "layers": "2-3"}, "counted from 0, are layer.2.mid, layer.3.mid of"),
        ({"layers": "0-1"}, "counted from 0, are embed.out, layer.1.out of"),
        ({"pooling": "last"}, "pooled by last, which mean cannot undo"),
        ({"hooks": ablate("1-1")}, "under these interventions: layer.1.head.1.z: zero"),
    ],
)
def test_a_dump_says_how_it_is_not_its_models_hidden_states(options, notice, tiny, tmp_path):
    path = tiny().write_vectors(SENTENCES, tmp_path / "ours.h5", **options)
    with pytest.warns(BertologyWarning, match=notice):
        OutsideVectors.load(path).embed(SENTENCES[:1])


@pytest.mark.filterwarnings("error::bertology.model.BertologyWarning")
def test_a_whole_dump_of_a_pre_norm_model_reads_back_in_silence(tiny, tmp_path):
    wb = tiny("gpt2")
    (found,) = OutsideVectors.load(wb.write_vectors(SENTENCES[:1], tmp_path / "ours.h5")).embed(SENTENCES[:1])
    assert found.equal(wb.embed(SENTENCES[:1])[0])


def test_no_input_is_overwritten(files, tiny):
    with pytest.raises(BertologyError, match=r"must end in \.hdf5"):
        tiny().write_vectors(files.test, files.test)
    with pytest.raises(BertologyError, match="is an input"):
        OutsideVectors.load(files.elmo).write_vectors(files.test, files.elmo)
