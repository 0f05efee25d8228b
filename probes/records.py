"""Labelled spans and minimal pairs: plain frozen values. `source` and `extra` are as in model/records.py."""

from dataclasses import dataclass, field

from bertology.model.records import Extra


@dataclass(frozen=True, slots=True)
class Mention:
    """`passage[start:end]` is `text`. Offsets count characters."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True, slots=True)
class Coreference:
    """A pronoun with two candidates as in GAP, or one as in WSC. `labels` says whether it refers to each."""

    text: str
    pronoun: Mention
    candidates: tuple[Mention, ...]
    labels: tuple[bool, ...]
    id: str = ""
    source: str = ""
    extra: Extra = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class SensePair:
    """One word in two sentences, as in WiC: it is `sentences[i][positions[i]]`. `same` is None without gold labels."""

    lemma: str
    part_of_speech: str
    sentences: tuple[tuple[str, ...], tuple[str, ...]]
    positions: tuple[int, int]
    same: bool | None = None
    source: str = ""
    extra: Extra = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class MinimalPair:
    """An acceptable sentence and an unacceptable one. A phenomenon groups paradigms, as in BLiMP."""

    good: str
    bad: str
    paradigm: str = ""
    phenomenon: str = ""
    source: str = ""
    extra: Extra = field(default_factory=dict, compare=False, repr=False)
