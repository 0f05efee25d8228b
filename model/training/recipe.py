"""Every setting of a pretraining run, and the two sets of them that have names."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from bertology.model.config import BertConfig
from bertology.model.errors import BertologyError, check_choice

BUDGETS = ("steps", "tokens", "minutes")
SHORTEST_ROW = 5  # [CLS] a [SEP] b [SEP]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are the `fast` recipe. A share of the run is a share of its budget."""

    size: str = "2L/128H"
    positions: str = "learned"
    causal: bool = False
    dropout: float = 0.0
    seed: int = 0

    vocab_size: int = 30_000
    vocab_sample: int = 20_000_000  # characters that the vocabulary is trained on, at most
    cased: bool = False
    held_out: float = 0.02  # share of the documents

    steps: int | None = None
    tokens: int | None = None
    minutes: float | None = None

    batch_tokens: int = 4096  # a step, over all processes and accumulated parts
    accumulate: int = 1
    lengths: tuple[int, ...] = (16, 32, 64, 128)
    length_shares: tuple[float, ...] = (0.15, 0.35, 0.3, 0.2)
    long_every: int = 16  # before the last stage, every n-th step is at the last length; 0 for never
    short_every: int = 10  # in the last stage, every n-th step is at a random shorter length

    mask_rate: float = 0.15
    first_mask_rate: float | None = 0.4  # falls to `mask_rate` over the first half of the run
    whole_word: bool = False
    next_sentence: bool = True
    next_sentence_from: int = 32  # shorter rows are single texts

    learning_rate: float = 3e-3
    muon_rate: float = 6e-3  # for the blocks' matrices; 0 leaves them to AdamW
    betas: tuple[float, ...] = (0.9, 0.98)
    epsilon: float = 1e-8
    weight_decay: float = 0.05
    clip: float = 1.0
    warmup: float = 0.01
    decay: float = 0.6
    frequency_bias: bool = True  # the output bias starts at the pieces' log frequencies
    position_waves: float = 0.1  # learned positions start as sinusoids of this amplitude; 0 draws them at random
    precision: str = "auto"

    evaluation_tokens: int = 131_072

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _typed(field.name, getattr(self, field.name), field.type))
        self._check_ranges()
        check_choice("precision", self.precision, ("auto", "float32", "bfloat16"))
        self.config(self.vocab_size, 0)
        if len(given := [name for name in BUDGETS if getattr(self, name) is not None]) > 1:
            raise BertologyError(f"Give one budget, not {' and '.join(given)}.")
        if not self.lengths or list(self.lengths) != sorted(set(self.lengths)):
            raise BertologyError(f"lengths must grow, as in 8,16,32, not {list(self.lengths)}.")
        if len(self.length_shares) != len(self.lengths):
            raise BertologyError(f"There are {len(self.lengths)} lengths and {len(self.length_shares)} length_shares.")
        if len(self.betas) != 2:
            raise BertologyError(f"betas must be two numbers, not {list(self.betas)}.")
        if self.batch_tokens < self.max_length:
            raise BertologyError(f"batch_tokens of {self.batch_tokens} holds no row of {self.max_length} tokens.")
        if self.total_steps == 0:
            raise BertologyError(f"A budget of {self.tokens} tokens is less than one step of {self.batch_tokens}.")
        if self.causal and self.next_sentence:
            raise BertologyError("A left-to-right model cannot train next sentence: its [CLS] sees only itself.")

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """With these settings, and with what follows from them where they do not say otherwise."""
        for name in settings:
            check_setting(name)
        implied: dict[str, Any] = dict.fromkeys(BUDGETS) if settings.keys() & set(BUDGETS) else {}
        if "mask_rate" in settings:  # whoever sets the rate means it throughout
            implied["first_mask_rate"] = None
        if settings.get("causal"):
            implied["next_sentence"] = False
        if "lengths" in settings:
            stages = len(_typed("lengths", settings["lengths"], tuple[int, ...]))
            if stages != len(self.lengths):
                implied["length_shares"] = (1.0,) * stages
        return replace(self, **{**implied, **settings})

    @property
    def max_length(self) -> int:
        return self.lengths[-1]

    @property
    def total_steps(self) -> int | None:
        """None where the clock decides."""
        return self.steps if self.tokens is None else self.tokens // self.batch_tokens

    def config(self, vocab_size: int, pad_id: int) -> BertConfig:
        return BertConfig.sized(
            self.size,
            vocab_size=vocab_size,
            pad_id=pad_id,
            max_length=max(self.lengths, default=1),
            positions=self.positions,
            causal=self.causal,
            dropout=self.dropout,
            attention_dropout=self.dropout,
            pooler=self.next_sentence,
            outputs=("masked_word", "next_sentence") if self.next_sentence else ("masked_word",),
        )

    def _check_ranges(self) -> None:
        for names, holds, wanted in _RANGES:
            for name in names.split():
                value = getattr(self, name)
                if value is not None and not all(map(holds, value if isinstance(value, tuple) else [value])):
                    raise BertologyError(f"{name} must be {wanted}, not {value}.")


def check_setting(name: str) -> None:
    check_choice("setting", name, (field.name for field in fields(Recipe)))


_RANGES: tuple[tuple[str, Any, str], ...] = (
    ("steps tokens minutes batch_tokens accumulate vocab_sample evaluation_tokens", lambda x: x > 0, "above 0"),
    ("learning_rate epsilon length_shares", lambda x: x > 0, "above 0"),
    (
        "long_every short_every next_sentence_from muon_rate weight_decay clip position_waves",
        lambda x: x >= 0,
        "0 or more",
    ),
    ("seed", lambda x: 0 <= x < 2**63, "from 0 to 2^63 - 1"),
    ("mask_rate first_mask_rate held_out", lambda x: 0 < x < 1, "between 0 and 1"),
    ("dropout betas", lambda x: 0 <= x < 1, "at least 0 and below 1"),
    ("warmup decay", lambda x: 0 <= x <= 1, "from 0 to 1"),
    ("lengths", lambda x: x >= SHORTEST_ROW, f"{SHORTEST_ROW} or more"),
    ("vocab_size", lambda x: x >= 10, "10 or more"),
)


def _typed(name: str, value: Any, kind: Any) -> Any:
    """`value` as the field's type; TOML and JSON give lists for tuples, and 15e6 for a count."""
    if kind in (int | None, float | None):
        return None if value is None else _typed(name, value, kind.__args__[0])
    if kind in (tuple[int, ...], tuple[float, ...]):
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_typed(name, item, kind.__args__[0]) for item in items)
    if hasattr(value, "item") and getattr(value, "ndim", None) == 0:  # a numpy scalar, as a sweep gives
        value = value.item()
    if kind in (str, bool):
        if isinstance(value, kind):
            return value
    elif type(value) in (int, float) and math.isfinite(value) and (kind is float or value == int(value)):
        return kind(value)
    wanted = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}[kind]
    raise BertologyError(f"{name} must be {wanted}, not {value!r}.")


RECIPES = {
    "fast": Recipe(),
    # Devlin et al. (2019), appendix A.2. The size and the budget stay the user's to give.
    "original": Recipe(
        dropout=0.1,
        batch_tokens=256 * 512,
        accumulate=32,
        lengths=(128, 512),
        length_shares=(0.9, 0.1),
        long_every=0,
        next_sentence_from=0,
        learning_rate=1e-4,
        muon_rate=0.0,
        first_mask_rate=None,
        betas=(0.9, 0.999),
        epsilon=1e-6,
        weight_decay=0.01,
        warmup=0.01,
        decay=0.99,
        frequency_bias=False,
        position_waves=0.0,
        precision="float32",
    ),
}
