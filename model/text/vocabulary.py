"""Tokenizers from and to the files of a model folder."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from bertology.model.errors import BertologyError
from bertology.model.storage import read_json
from bertology.model.text.tokenizer import Tokenizer

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")

# tokenizer_config.json's names for the settings of BERT's normaliser
_NORMALISER_SETTINGS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def wordpiece(pieces: Sequence[str], *, lowercase: bool, settings: Mapping[str, Any] | None = None) -> Tokenizer:
    """BERT's tokenizer over these pieces, numbered in order."""
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    if missing := [token for token in SPECIAL_TOKENS if token not in vocabulary]:
        raise BertologyError(f"The vocabulary lacks {', '.join(missing)}.")
    backend = tokenizers.Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(("[SEP]", vocabulary["[SEP]"]), ("[CLS]", vocabulary["[CLS]"]))
    backend.decoder = decoders.WordPiece()
    backend.add_special_tokens(list(SPECIAL_TOKENS))
    return Tokenizer(_configured(backend, settings or {}), settings)


def read_vocabulary(path: Path, settings: Mapping[str, Any] | None = None) -> Tokenizer:
    """A bare vocab.txt. Unless `settings` say otherwise, it is cased if its pieces hold capitals."""
    try:
        pieces = path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
    except UnicodeDecodeError:
        raise BertologyError(f"{path} is not UTF-8 text.") from None
    # Some capitals, such as the mathematical ones, have no lower case and stand in uncased vocabularies too.
    capitals = any(
        piece != piece.lower() and unicodedata.is_normalized("NFKC", piece) for piece in pieces if piece[:1] not in "[<"
    )
    return wordpiece(pieces, lowercase=not capitals, settings=settings)


def load_tokenizer(folder: Path) -> Tokenizer:
    settings = read_json(path) if (path := folder / "tokenizer_config.json").is_file() else {}
    if (path := folder / "tokenizer.json").is_file():
        try:
            backend = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # the library raises nothing narrower
            raise BertologyError(f"{path} is damaged: {error}") from error
        return Tokenizer(_configured(backend, settings), settings)
    if not (folder / "vocab.txt").is_file():
        raise BertologyError(f"{folder} has no tokenizer: neither tokenizer.json nor vocab.txt.")
    name = settings.get("tokenizer_class", "BertTokenizer")
    if name.removesuffix("Fast") not in ("BertTokenizer", "DistilBertTokenizer"):
        raise BertologyError(f"{folder} needs {name}, which a bare vocab.txt does not describe. Add a tokenizer.json.")
    tokenizer = read_vocabulary(folder / "vocab.txt", settings)
    added = read_json(path) if (path := folder / "added_tokens.json").is_file() else {}
    added |= {token["content"]: int(number) for number, token in settings.get("added_tokens_decoder", {}).items()}
    tokenizer.backend.add_tokens(
        [token for token in sorted(added, key=added.__getitem__) if token not in SPECIAL_TOKENS]
    )
    return Tokenizer(tokenizer.backend, settings)


def save_tokenizer(tokenizer: Tokenizer, folder: Path, max_length: int) -> None:
    backend = tokenizer.backend
    settings: dict[str, Any] = {
        f"{role}_token": tokenizer.piece(piece) for role, piece in tokenizer.special_ids.items()
    }
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        settings |= {key: getattr(backend.normalizer, name) for key, name in _NORMALISER_SETTINGS.items()}
    settings |= {**tokenizer.settings, "model_max_length": max_length}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")
    (folder / "tokenizer.json").write_text(backend.to_str(), encoding="utf-8")
    if tokenizer.is_wordpiece:
        pieces = map(tokenizer.piece, range(backend.get_vocab_size(with_added_tokens=False)))
        (folder / "vocab.txt").write_text("".join(f"{piece}\n" for piece in pieces), encoding="utf-8", newline="\n")


def _configured(backend: tokenizers.Tokenizer, settings: Mapping[str, Any]) -> tokenizers.Tokenizer:
    """As in transformers, what tokenizer_config.json says wins over tokenizer.json."""
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        for key, name in _NORMALISER_SETTINGS.items():
            if key in settings:
                setattr(backend.normalizer, name, settings[key])
    if isinstance(backend.pre_tokenizer, pre_tokenizers.ByteLevel) and "add_prefix_space" in settings:
        backend.pre_tokenizer.add_prefix_space = settings["add_prefix_space"]
    return backend
