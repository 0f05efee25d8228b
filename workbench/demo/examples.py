"""Inputs that suit the demo model, which knows only the words of its grammar."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Examples:
    """`corrupted` is `masked` with the subject's number changed, so that `foil` fits it instead of `target`."""

    sentence: str = "The cats that the girl likes sleep near the old table."
    masked: str = "The keys to the cabinet [MASK] here."
    corrupted: str = "The key to the cabinet [MASK] here."
    target: str = "are"
    foil: str = "is"
    pair: tuple[str, str] = ("The ducks swim near the muddy bank.", "They see a frog.")
    pronoun: str = "Mary sees John because he likes her."
    two_sense_word: str = "bank"
    two_sense_sentences: tuple[str, ...] = (
        "The ducks swim near the muddy bank.",
        "A frog hides behind the bank.",
        "The bank near the trees is wet.",
        "These frogs like the wild bank.",
        "The clerks work near the busy bank.",
        "A banker waits behind the bank.",
        "The bank near the doctors is rich.",
        "These clerks like the new bank.",
    )


EXAMPLES = Examples()
