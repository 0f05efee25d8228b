import io

import numpy as np
import pandas as pd
import pytest
import torch

from bertology.model import BertologyError
from bertology.model.errors import BertologyWarning
from bertology.model.records import Sentence
from bertology.probes.records import Coreference, Mention
from bertology.workbench import load_result
from bertology.workbench.analyses.attention import head_coreference, head_relations
from support.models import FAMILIES


def tree(text, heads, relations):
    return Sentence(tuple(text.split()), {"deprel": tuple(relations.split())}, heads)


TREES = [
    tree("the zebra saw a cat .", (2, 3, 0, 5, 3, 3), "det nsubj root det obj punct"),
    tree("the old dogs sleep", (3, 3, 4, 0), "det amod nsubj root"),
    tree("we saw Zoe", (2, 0, 2), "nsubj root obj"),
]


def attending(find):
    """A head's pattern in which each token attends to the word `find(alignment, word)`, or else to [CLS]."""

    def hook(value, context):
        value.zero_()
        for row, text in enumerate(context.alignments):
            for token, word in enumerate(text.word_of):
                value[row, token, text.word_spans[find(text, word) or 0][0]] = 1.0

    return hook


def gold_head(text, word):
    (heads,) = [sentence.heads for sentence in TREES if sentence.text == text.texts[0]]
    return dict(enumerate(heads, 1)).get(word)


def passage(text, pronoun, first, second, labels):
    mentions = [Mention(word, text.index(word)) for word in (pronoun, first, second)]
    return Coreference(text, mentions[0], tuple(mentions[1:]), labels)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_accuracy_matches_a_loop_over_single_sentences(tiny, family):
    wb, hits = tiny(family), {}
    for sentence in TREES:
        maps = wb.run(sentence.words).attention_map(words=True, hide_special=True).weights
        maps = (maps * (1 - np.eye(len(sentence.words)))).reshape(3, 4, *maps.shape[1:])
        guesses = np.stack([maps.argmax(-1), maps.argmax(-2)]) + 1
        for word, (head, relation) in enumerate(zip(sentence.heads, sentence.columns["deprel"], strict=True)):
            for name in {"root": [], "punct": ["punct"]}.get(relation, [relation, "(all)"]):
                hits.setdefault(name, []).append(guesses[..., word] == head)
    found = head_relations(wb, TREES)
    assert dict(zip(found.relations, found.counts, strict=True)) == {name: len(rows) for name, rows in hits.items()}
    np.testing.assert_allclose(found.accuracies, [np.mean(hits[name], axis=0) for name in found.relations])


def test_a_planted_head_is_found_beside_the_best_offset(tiny):
    found = head_relations(tiny(), TREES, hooks={"layer.2.head.3.pattern": attending(gold_head)})
    row = found.frame.set_index(["relation", "direction"]).loc["(all)", "dependent-to-head"]
    assert row.tolist()[1:] == [2, 3, 9, 1.0, pytest.approx(6 / 9), "offset +1"]
    assert found.rank("(all)").loc[0, "name"] == "2-3"
    every = found.every_head.query("layer == 2 and head == 3")
    assert every.groupby("direction")["accuracy"].mean().to_dict() == {"dependent-to-head": 1, "head-to-dependent": 0}
    assert found.describe("bars").labels[0] == "(all): 2-3"


def test_ties_and_zeros_earn_nothing(tiny):
    flat = {"layer.1.head.1.pattern": lambda v, _: v * 0, "layer.1.head.2.pattern": lambda v, _: torch.ones_like(v)}
    assert not head_relations(tiny(), TREES[1:2], hooks=flat).accuracies[:, :, 0, :2].any()


def test_head_and_offset_are_chosen_on_one_set_and_scored_on_the_other(tiny):
    hooks = {
        "layer.*.pattern": lambda value, _: value * 0,
        "layer.1.head.2.pattern": attending(lambda text, word: min(word + 1, len(text.words) - 1)),
        "layer.3.head.1.pattern": attending(lambda text, word: min(word + 2, len(text.words) - 1)),
    }
    with pytest.warns(BertologyWarning, match="only one of the two data sets .*amod, obj, punct"):
        found = head_relations(tiny(), TREES[:1], test=TREES[1:2], hooks=hooks)
    row = found.frame.set_index(["relation", "direction"]).loc["det", "dependent-to-head"]
    assert row.tolist()[1:] == [1, 2, 1, 0.0, 0.0, "offset +1"]
    assert found.rank("det").loc[0].tolist() == [3, 1, "3-1", 1.0]
    assert found.held_out
    with pytest.warns(BertologyWarning, match="not held out"):
        assert not head_relations(tiny(), TREES, test=TREES).held_out


def test_what_cannot_be_scored_is_counted(tiny):
    long, bare = Sentence(("cat",) * 60, {}, (0,) + (1,) * 59), Sentence(("a", "cat"))
    with pytest.warns(BertologyWarning, match="1 sentences longer than .* 48 tokens; 1 sentences without a tree"):
        assert head_relations(tiny(), [*TREES, long, bare]).counts[0] == 9
    with pytest.raises(BertologyError, match="without a tree"):
        head_relations(tiny(), [bare])
    with pytest.raises(BertologyError, match="read_conllu"):
        head_relations(tiny(), ["a cat"])


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_coreference_finds_a_planted_head_even_in_a_long_passage(tiny, family):
    padding = "the cat sat . " * 15
    examples = [
        passage("Zoe Li saw Bob and she sat", "she", "Zoe Li", "Bob", (True, False)),
        passage(f"{padding}Bob saw Zoe Li ; she sat . {padding}", "she", "Bob", "Zoe Li", (False, True)),
        passage("she saw Bob and Zoe Li", "she", "Bob", "Zoe Li", (False, True)),
        passage("Bob saw Zoe Li ; she sat", "she", "Bob", "Zoe Li", (False, False)),
        passage(f"Bob saw Zoe Li . {padding}she sat", "she", "Bob", "Zoe Li", (False, True)),
    ]

    def pronoun_to(name):
        return attending(lambda text, word: text.words.index(name) if text.words[word] == "she" else None)

    hooks = {"layer.3.head.4.pattern": pronoun_to("Li"), "layer.1.head.1.pattern": pronoun_to("Bob")}
    with pytest.warns(BertologyWarning):
        found = head_coreference(tiny(family), examples, hooks=hooks)
    assert found.relations == ("coreference", "coreference-choice")
    assert found.counts.tolist() == [3, 3]
    assert found.accuracies[:, :, 2, 3].tolist() == [[1, 0], [1, 0]]
    assert not found.accuracies[:, :, 0, 0].any()
    assert found.baselines[1] == pytest.approx(2 / 3)
    assert "1 passages whose pronoun stands for neither" in found.notices[-1]
    assert "1 passages whose mentions lie more than" in found.notices[-1]


def test_command_tells_a_treebank_from_gap(cli, tiny, tiny_folder, tmp_path):
    lines = []
    for sentence in TREES:
        rows = enumerate(zip(sentence.words, sentence.heads, sentence.columns["deprel"], strict=True), 1)
        lines += [*(f"{n}\t{word}\t_\t_\t_\t_\t{head}\t{label}\t_\t_" for n, (word, head, label) in rows), ""]
    (treebank := tmp_path / "trees.conllu").write_text("\n".join(lines))
    done = cli("heads", tiny().name, treebank, "--format", "csv", "-o", tmp_path / "heads.json")
    rows, expected = pd.read_csv(io.StringIO(done.out)), head_relations(tiny(), TREES).frame
    assert ",".join(rows.columns[:8]) == "model,relation,layer,head,direction,count,accuracy,baseline"
    pd.testing.assert_frame_equal(rows, expected, check_dtype=False)
    assert load_result(tmp_path / "heads.json").frame.equals(expected)
    assert "offset +1" in cli("heads", tiny_folder(), treebank).out
    every = cli("heads", tiny_folder(), treebank, "--every-head", "--format", "csv")
    assert len(pd.read_csv(io.StringIO(every.out))) == 12 * len(expected)

    (gap := tmp_path / "gap.tsv").write_text(
        "ID\tText\tPronoun\tPronoun-offset\tA\tA-offset\tA-coref\tB\tB-offset\tB-coref\n"
        "1\tZoe saw Bob and she sat\tshe\t16\tZoe\t0\tTRUE\tBob\t8\tFALSE\n"
    )
    assert "pronoun-to-name" in cli("heads", tiny_folder(), gap).out


@pytest.mark.acceptance
def test_the_four_heads_of_clark_et_al(hub, public):
    found = head_relations(hub(), public("ud-en-ewt/en_ewt-ud-dev.conllu"))
    rows = found.frame.query("direction == 'dependent-to-head'").set_index("relation")
    for relation, layer, head, accuracy, baseline in [
        ("det", 8, 11, 0.939, 0.596),
        ("obj", 8, 10, 0.828, 0.358),
        ("nmod:poss", 7, 6, 0.801, 0.581),
        ("aux:pass", 4, 10, 0.920, 0.827),
    ]:
        assert rows.loc[relation, ["layer", "head"]].tolist() == [layer, head]
        assert rows.loc[relation, ["accuracy", "baseline"]].tolist() == pytest.approx([accuracy, baseline], abs=0.01)


@pytest.mark.hub
@pytest.mark.data
def test_the_determiner_head_shows_on_a_sample(hub, public):
    found = head_relations(hub(), public("ud-en-ewt/en_ewt-ud-dev.conllu"), limit=100)
    assert found.rank("det").loc[0, "name"] == "8-11"
