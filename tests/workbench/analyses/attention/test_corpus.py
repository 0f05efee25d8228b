import io
import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import jensenshannon, pdist, squareform
from scipy.stats import entropy

from bertology.model import BertologyError
from bertology.model.errors import BertologyWarning
from bertology.probes.attention.divergences import cluster
from bertology.workbench import load_result
from bertology.workbench.analyses.attention import head_clusters, head_statistics, streaming
from support.models import FAMILIES, load_oracle

TEXTS = ["the cat sat on the mat .", "who sleeps ?", ("a dog , a cat", "we sleep !"), "the keys are here"]


def shifted(offset):
    return lambda value, _: torch.eye(value.shape[-1]).roll(offset, 1).expand_as(value)


@pytest.mark.parametrize("family", FAMILIES)
def test_statistics_match_a_loop_over_transformers(tiny, tiny_folder, family):
    model, tokenizer = load_oracle(tiny_folder(family))
    rows = []
    for text in TEXTS:
        inputs = tokenizer(*([text] if isinstance(text, str) else text), return_tensors="pt")
        ids = inputs["input_ids"][0].numpy()
        attention = torch.cat(model(**inputs, output_attentions=True).attentions).detach().numpy()
        marks = np.array([tokenizer.decode([piece]).strip() in (".", ",", "?", "!") for piece in ids])
        for query in range(len(ids)):
            row, offset = attention[:, :, query], np.arange(len(ids)) - query
            shares = [offset == -1, offset == 1, offset == 0, ids == ids[0], ids == ids[-1], marks]
            rows.append([*(row @ share for share in shares), entropy(row, axis=-1), row @ abs(offset)])
    found = head_statistics(tiny(family), TEXTS)
    assert found.statistics == ("previous", "next", "self", "cls", "sep", "punctuation", "entropy", "distance")
    assert (found.texts, found.tokens) == (4, len(rows))
    np.testing.assert_allclose(found.values, np.mean(rows, axis=0), atol=1e-4)


def test_one_trace_gives_what_a_corpus_of_one_gives(tiny):
    found = tiny().run(TEXTS[0], keep=["layer.*.pattern"]).head_statistics()
    np.testing.assert_allclose(found.values, head_statistics(tiny(), TEXTS[:1]).values, atol=1e-6)


def test_a_planted_head_ranks_first(tiny):
    found = head_statistics(tiny(), TEXTS[:1], hooks={"layer.2.head.3.pattern": shifted(-1)})
    assert found.rank("previous").loc[0].tolist() == [2, 3, "2-3", pytest.approx(8 / 9)]
    assert found.rank("entropy", lowest=True).loc[0, "name"] == "2-3"
    assert found.frame.set_index(["layer", "head"]).loc[(2, 3), "next"] == 0


def test_a_stream_is_read_only_as_it_is_needed(tiny, monkeypatch):
    whole = head_statistics(tiny(), TEXTS * 3)
    monkeypatch.setattr(streaming, "_RECORDS_AT_ONCE", 4)
    taken, taken_at_each_pass = [], []
    endless = (taken.append(text) or text for text in itertools.cycle(TEXTS))
    hooks = {"embed.out": lambda *_: taken_at_each_pass.append(len(taken))}
    np.testing.assert_allclose(head_statistics(tiny(), endless, limit=12, hooks=hooks).values, whole.values, atol=1e-6)
    assert taken_at_each_pass == [4, 8, 12]


def test_long_and_empty_texts_are_reported(tiny):
    with pytest.warns(BertologyWarning):
        found = head_statistics(tiny(), ["cat " * 100, ("cat " * 40, "dog " * 40), " "])
    assert found.tokens == (100 + 3 * 2) + 48
    assert [word in notice for word, notice in zip(("parts", "cut", "left out"), found.notices, strict=True)] == [1] * 3
    with pytest.raises(BertologyError, match="no text"):
        head_statistics(tiny(), [])


def test_nan_is_refused(tiny):
    with pytest.raises(BertologyError, match=r"hook at layer\.1\.out returned .*NaN"):
        head_statistics(tiny(), TEXTS, hooks={"layer.1.out": lambda value, _: value * torch.nan})


def test_distances_match_scipy(tiny):
    texts = TEXTS[:2]
    rows = [tiny().run(text).attention.flatten(0, 1).double().numpy() for text in texts]
    squares = [jensenshannon(row[:, None], row[None], base=2, axis=-1) ** 2 for row in rows]
    expected = np.sqrt(np.concatenate(squares, axis=-1).mean(-1))
    np.testing.assert_allclose(head_clusters(tiny(), texts).distances, expected, atol=1e-4)


def test_heads_that_attend_alike_share_a_cluster(tiny):
    hooks = {f"layer.*.head.{head}.pattern": shifted(offset) for head, offset in ((2, 1), (4, -1))}
    found = head_clusters(tiny(), TEXTS[:1], clusters=3, hooks=hooks)
    assert found.clusters.tolist() == [[1, 2, 1, 3]] * 3
    assert found.distances[1, [3, 5]] == pytest.approx([1, 0], abs=1e-3)
    assert found.frame.loc[1, "nearest_head"] == 2
    assert found.describe("heatmap").dividers == (6, 9)
    with pytest.raises(BertologyError, match="1 to 12 clusters"):
        head_clusters(tiny(), TEXTS, clusters=13)


def test_the_map_recovers_points_in_a_plane():
    distances = pdist(np.random.default_rng(0).normal(size=(9, 2)))
    np.testing.assert_allclose(pdist(cluster(squareform(distances), 2)[1]), distances)


def test_command_on_plain_text(cli, tiny, tiny_folder, tmp_path):
    (path := tmp_path / "text.txt").write_text("the cat sat\na dog\nwho sleeps ?\n")
    done = cli("heads", tiny_folder(), path, "--pairs", "--format", "csv")
    expected = head_statistics(tiny(), [("the cat sat", "a dog"), "who sleeps ?"])
    np.testing.assert_allclose(pd.read_csv(io.StringIO(done.out))["sep"], expected["sep"].ravel(), atol=1e-6)
    (saved,) = (tmp_path / "runs" / "results").iterdir()
    assert load_result(saved).tokens == expected.tokens

    ablated = cli("heads", tiny_folder(), path, "--pairs", "--format", "csv", "--ablate", "1-*")
    change = abs(pd.read_csv(io.StringIO(ablated.out))["sep"] - expected["sep"].ravel())
    assert change[:4].max() < 1e-6 < change[4:].min()
    assert len(list(saved.parent.iterdir())) == 2

    assert "cluster" in cli("heads", tiny_folder(), path, "--table", "clusters").out
    refused = cli("heads", tiny_folder(), path, "--test", path)
    assert refused.status == 2
    assert "--test goes with --table relations" in refused.err


@pytest.mark.hub
@pytest.mark.data
def test_share_on_sep_by_layer(hub, public):
    lines = [line for line in public("enwiki/wiki_00").read_text("utf-8").split("\n") if len(line) > 400][:80]
    with pytest.warns(BertologyWarning, match="were cut"):
        found = head_statistics(hub(), list(zip(lines[::2], lines[1::2], strict=True)), max_length=128)
    expected = [0.02, 0.04, 0.06, 0.22, 0.46, 0.55, 0.55, 0.59, 0.58, 0.49, 0.11, 0.12]
    np.testing.assert_allclose(found["sep"].mean(1), expected, atol=0.02)
