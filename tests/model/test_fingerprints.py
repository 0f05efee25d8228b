"""Records and configurations may gain fields without orphaning what is stored under their fingerprints."""

from dataclasses import dataclass, field, fields, make_dataclass, replace

import pytest

from bertology.model import (
    Alignment,
    Answer,
    Bert,
    BertConfig,
    Checkpoint,
    Document,
    Example,
    Head,
    MultipleChoice,
    Question,
    Sentence,
)
from bertology.model.fingerprints import spelled
from bertology.model.training.corpus import Corpus
from bertology.model.training.preparation import cached_vocabulary
from bertology.model.training.recipe import Recipe
from bertology.probes import Activations, Coreference, Mention, MinimalPair, Passage, SensePair
from bertology.workbench import ablate

# Each value with the `repr` that the first release gave it.
RELEASED = [
    (
        BertConfig(),
        "BertConfig(vocab_size=30522, layers=12, hidden=768, heads=12, intermediate=3072, max_length=512, "
        "segments=2, positions='learned', causal=False, activation='gelu', norm_eps=1e-12, dropout=0.1, "
        "attention_dropout=0.1, pad_id=0, family='bert', pooler=True, tied=True, outputs=('masked_word', "
        "'next_sentence'), labels=(), multi_label=False)",
    ),
    (
        Alignment(("a",), (5,), ("a",), ((0, 1),), (0,), (False,), (0,), ("a",)),
        "Alignment(texts=('a',), ids=(5,), tokens=('a',), offsets=((0, 1),), segments=(0,), special=(False,), "
        "word_of=(0,), words=('a',))",
    ),
    (
        Sentence(("A", "b"), {"upos": ("X", "Y")}, (0, 1), source="f:1"),
        "Sentence(words=('A', 'b'), columns={'upos': ('X', 'Y')}, heads=(0, 1), document='', source='f:1')",
    ),
    (Example("It's", label=0.5), "Example(text=\"It's\", pair=None, label=0.5, id='', source='')"),
    (Answer("a", 0), "Answer(text='a', start=0)"),
    (
        Question("q", "a", (Answer("a", 0),)),
        "Question(question='q', context='a', answers=(Answer(text='a', start=0),), article='', id='', source='')",
    ),
    (MultipleChoice("c", ("a", "b"), 1), "MultipleChoice(context='c', choices=('a', 'b'), label=1, id='', source='')"),
    (Document(("a",)), "Document(lines=('a',), title='', source='')"),
    (Mention("é", 2), "Mention(text='é', start=2)"),
    (
        Coreference("t", Mention("he", 0), (Mention("A", 1), Mention("B", 2)), (True, False)),
        "Coreference(text='t', pronoun=Mention(text='he', start=0), candidates=(Mention(text='A', start=1), "
        "Mention(text='B', start=2)), labels=(True, False), id='', source='')",
    ),
    (
        SensePair("bank", "N", (("a",), ("b",)), (0, 0)),
        "SensePair(lemma='bank', part_of_speech='N', sentences=(('a',), ('b',)), positions=(0, 0), same=None, "
        "source='')",
    ),
    (MinimalPair("a", "b"), "MinimalPair(good='a', bad='b', paradigm='', phenomenon='', source='')"),
]


def grown(value, **changes):
    """The same value in a later release, whose class has three more fields."""
    later = [
        ("window", int, field(default=0)),
        ("notes", tuple, field(default_factory=tuple)),
        ("carried", dict, field(default_factory=dict, compare=False)),
    ]
    kind = make_dataclass(type(value).__name__, later, bases=(type(value),), frozen=True, kw_only=True)
    return kind(**{each.name: getattr(value, each.name) for each in fields(value)}, **changes)


@pytest.mark.parametrize(("value", "then"), RELEASED, ids=[type(value).__name__ for value, _ in RELEASED])
def test_a_later_field_is_spelled_only_where_it_is_set_and_compared(value, then):
    assert spelled(value) == spelled(grown(value)) == spelled(grown(value, carried={"kind": "odd"})) == then
    assert spelled(grown(value, window=3)) == f"{then[:-1]}, window=3)"
    assert spelled(grown(value, window=3, notes=("a",))) == f"{then[:-1]}, notes=('a',), window=3)"


def test_records_are_found_at_any_depth():
    answer, then = grown(Answer("a", 0), carried={"x": 1}), "Answer(text='a', start=0)"
    assert spelled([(answer,), {"k": [answer, 1]}, ()]) == f"[({then},), {{'k': [{then}, 1]}}, ()]"
    assert spelled(Question("q", "a", (answer,))) == spelled(Question("q", "a", (Answer("a", 0),)))


def test_anything_else_is_spelled_as_repr_does():
    @dataclass
    class Example:
        size: int = 0

    values = [Example(), Head(1, 2), ("a",), [], {}, None, 1e-12, 'it\'s "é"\n', ((1, 2),), [[True], b"x"]]
    assert spelled(values) == repr(values)


def test_a_model_keeps_its_fingerprint_until_a_later_setting_is_used(tiny):
    def fingerprint(config):
        return Checkpoint(Bert(config, seed=0), tiny().tokenizer).fingerprint()

    config = tiny().config
    assert fingerprint(grown(config)) == fingerprint(config) != fingerprint(grown(config, window=3))


def test_cached_activations_are_found_until_a_later_field_of_the_alignment_is_used(tiny, tmp_path):
    passage, entries = Passage.of_words(text := tiny().encode("the cat sat")), []
    for alignment in (text, grown(text), grown(text, window=3)):
        Activations(tiny().checkpoint, [replace(passage, alignment=alignment)], ["embed.out"], hooks=ablate("1-1"))
        entries.append(len(list(tmp_path.glob("cache/*.vectors"))))
    assert entries == [1, 1, 2]


def test_a_vocabulary_that_the_first_release_trained_is_found(tmp_path):
    (stored := tmp_path / "vocabulary-c6544c73c553c3eb7514c3c2/vocab.txt").parent.mkdir()
    stored.touch()
    assert cached_vocabulary(list, Corpus("digest", 0, "last"), Recipe(), tmp_path) == stored
