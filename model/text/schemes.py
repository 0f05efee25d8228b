"""What each tokenizer class of transformers does to a text, as parts of the `tokenizers` library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from bertology.model.errors import BertologyError
from bertology.model.text.added_tokens import content

# tokenizer_config.json's names for the settings of BERT's normaliser
NORMALISER_SETTINGS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
BERT_NAMES = {f"{role}_token": f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}
_ROBERTA_NAMES = {f"{role}_token": f"<{role}>" for role in ("pad", "unk", "mask")}
_ROBERTA_NAMES |= {"cls_token": "<s>", "sep_token": "</s>", "bos_token": "<s>", "eos_token": "</s>"}
_ALBERT_NAMES = BERT_NAMES | {"pad_token": "<pad>", "unk_token": "<unk>", "bos_token": "[CLS]", "eos_token": "[SEP]"}
_GPT2_NAMES = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>")
_SAMPLE = "The Café's 12 特性, (naïve) a-b."  # on which two ways of splitting are compared


@dataclass(frozen=True)
class Scheme:
    model: type | None  # of the pieces. None where tokenizer.json alone says what is done.
    names: Mapping[str, str]  # of the special tokens, where the folder gives none
    segment_ids: bool  # whether the model gets them, where model_input_names does not say
    doubles_sep: bool | None = None  # whether it joins a pair as RoBERTa does or as BERT. None: as its files say.


BERT = Scheme(models.WordPiece, BERT_NAMES, True, False)
ALBERT = Scheme(models.Unigram, _ALBERT_NAMES, False, False)
AS_DESCRIBED = Scheme(None, {}, False)
UNCHECKED = Scheme(None, {}, True)  # a class that writes a tokenizer.json, but may add to what that says

_CLASSES = {
    **dict.fromkeys(("Bert", "ConvBert", "Electra", "MobileBert", "SqueezeBert"), BERT),
    "DistilBert": Scheme(models.WordPiece, BERT_NAMES, False, False),
    "Roberta": Scheme(models.BPE, _ROBERTA_NAMES, False, True),
    "XLMRoberta": Scheme(models.Unigram, _ROBERTA_NAMES, False, True),
    **dict.fromkeys(("PreTrained", "TokenizersBackend"), AS_DESCRIBED),
    **dict.fromkeys(("Albert", "Camembert", "Deberta", "DebertaV2", "Herbert", "MPNet"), UNCHECKED),
}
_FAMILY_CLASSES = {
    "roberta": "Roberta", "xlm-roberta": "XLMRoberta", "modernbert": "PreTrained", "albert": "Albert",
    "mpnet": "MPNet", "gpt2": "GPT2",
}  # fmt: skip
# Classes that are followed in their own family
_AT_HOME = {
    ("albert", "Albert"): ALBERT,
    ("mpnet", "MPNet"): Scheme(models.WordPiece, _ROBERTA_NAMES | {"unk_token": "[UNK]"}, False, True),
    ("gpt2", "GPT2"): Scheme(models.BPE, _GPT2_NAMES, False),
}


def find_scheme(name: str | None, family: str | None, source: object) -> Scheme:
    """By `tokenizer_class`, or else by the model's family."""
    key = str(name or _FAMILY_CLASSES.get(family or "", "Bert")).removesuffix("Fast").removesuffix("Tokenizer")
    if scheme := _AT_HOME.get((str(family), key)):
        return scheme
    if key not in _CLASSES:
        raise BertologyError(
            f"{source} has tokenizer_class = {name!r}, which bertology does not support: read any other way, a text "
            "would give other pieces than the model knows. If a tokenizer.json describes it in full, set "
            "tokenizer_class to PreTrainedTokenizerFast in tokenizer_config.json."
        )
    return _CLASSES[key]


def build(model: models.Model, settings: Mapping[str, Any]) -> tokenizers.Tokenizer:
    """The steps that transformers puts before and after these pieces, without the special tokens."""
    backend = tokenizers.Tokenizer(model)
    if isinstance(model, models.WordPiece):
        backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        backend.decoder = decoders.WordPiece()
    elif isinstance(model, models.BPE):
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    else:
        backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    configure(backend, settings)
    return backend


def configure(backend: tokenizers.Tokenizer, settings: Mapping[str, Any]) -> None:
    """What tokenizer_config.json says wins over tokenizer.json."""
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        for key, name in NORMALISER_SETTINGS.items():
            if key in settings:
                setattr(backend.normalizer, name, settings[key])
    if isinstance(backend.model, models.WordPiece) and (unknown := settings.get("unk_token")):
        backend.model.unk_token = content(unknown)
    if isinstance(backend.model, models.BPE):
        backend.model.dropout = None
    if (spaced := settings.get("add_prefix_space")) is not None:
        splitter = backend.pre_tokenizer
        for step in splitter if isinstance(splitter, pre_tokenizers.Sequence) else [splitter]:  # type: ignore[union-attr]
            if isinstance(step, pre_tokenizers.ByteLevel):
                step.add_prefix_space = spaced
            elif isinstance(step, pre_tokenizers.Metaspace):
                step.prepend_scheme = "always" if spaced else "never"


def join_as_usual(backend: tokenizers.Tokenizer, settings: Mapping[str, Any], *, doubles_sep: bool) -> None:
    """Give the backend its class's way of joining a pair, unless it has that already."""

    def special(key: str) -> tuple[str, int]:
        if (number := backend.token_to_id(name := content(settings[key]))) is None:
            raise BertologyError(f"The vocabulary lacks {name}.")
        return name, number

    sep, cls = special("sep_token"), special("cls_token")
    bert = not doubles_sep
    pair = backend.encode("", "")
    if (pair.ids, pair.type_ids) != ([cls[1], *[sep[1]] * (3 - bert)], [0, 0, 1] if bert else [0] * 4):
        backend.post_processor = (processors.BertProcessing if bert else processors.RobertaProcessing)(sep, cls)


def difference(
    backend: tokenizers.Tokenizer, settings: Mapping[str, Any], scheme: Scheme
) -> tuple[list[str], list[str]] | None:
    """How we and transformers split a sample into words, if not alike. It builds these steps from `settings` alone."""
    theirs = build(type(backend.model)(), settings)
    if scheme is ALBERT:
        steps = [normalizers.NFKD(), normalizers.StripAccents()] * (not settings.get("keep_accents"))
        theirs.normalizer = normalizers.Sequence(
            steps + [normalizers.Lowercase()] * settings.get("do_lower_case", True)
        )
    elif isinstance(backend.model, models.Unigram):  # whose normaliser it does take from tokenizer.json
        theirs.normalizer = backend.normalizer
    here, there = _words(backend), _words(theirs)
    return None if here == there else (here, there)


def _words(backend: tokenizers.Tokenizer) -> list[str]:
    text = backend.normalizer.normalize_str(_SAMPLE) if backend.normalizer else _SAMPLE
    return [word for word, _ in backend.pre_tokenizer.pre_tokenize_str(text)] if backend.pre_tokenizer else [text]
