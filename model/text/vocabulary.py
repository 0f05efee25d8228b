"""Tokenizers from and to the files of a model folder."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import models, normalizers

from bertology.model.errors import BertologyError, notify
from bertology.model.keys import TOKENIZER_KEYS
from bertology.model.storage import read_json
from bertology.model.text import schemes
from bertology.model.text.added_tokens import add_tokens, describe_added_tokens, read_special_tokens
from bertology.model.text.scripts import is_letter_mark
from bertology.model.text.tokenizer import Tokenizer

SPECIAL_TOKENS = tuple(schemes.BERT_NAMES.values())
# Any one of these groups of files holds a vocabulary. The first that is whole is read.
VOCABULARY_FILES = (("tokenizer.json",), ("vocab.txt",), ("vocab.json", "merges.txt"))
ADDED_TOKEN_FILES = ("special_tokens_map.json", "added_tokens.json")

_WITHOUT_SEGMENTS = ("distilbert", "modernbert", "mpnet", "gpt2")
_ADD = "To use them, list token_type_ids among the model_input_names in its tokenizer_config.json."


def wordpiece(pieces: Sequence[str], *, lowercase: bool, settings: Mapping[str, Any] | None = None) -> Tokenizer:
    """BERT's tokenizer over these pieces, numbered in order.

    An uncased one strips accents, unless the pieces hold marks that are letters, which no stripped text could give.
    """
    if missing := [token for token in SPECIAL_TOKENS if token not in pieces]:
        raise BertologyError(f"The vocabulary lacks {', '.join(missing)}.")
    chosen = {"do_lower_case": lowercase, **(settings or {})}
    if chosen["do_lower_case"] and any(map(is_letter_mark, set("".join(pieces)))):
        chosen.setdefault("strip_accents", False)
    backend = schemes.build(_numbered(pieces), chosen)
    backend.add_special_tokens(list(SPECIAL_TOKENS))
    schemes.join_as_usual(backend, schemes.BERT_NAMES, doubles_sep=False)
    return Tokenizer(backend, settings)


def read_vocabulary(path: Path, settings: Mapping[str, Any] | None = None) -> Tokenizer:
    """A bare vocab.txt to train with. Unless `settings` say otherwise, it is cased if its pieces hold capitals."""
    pieces = _read_pieces(path)
    return wordpiece(pieces, lowercase=not _has_capitals(pieces), settings=settings)


def vocabulary_files(folder: Path) -> tuple[str, ...]:
    """The names of the files that a folder's vocabulary is read from, if it has them."""
    return next((names for names in VOCABULARY_FILES if all((folder / name).is_file() for name in names)), ())


def read_settings(folder: Path, source: object) -> tuple[dict[str, Any], dict[str, Any], schemes.Scheme]:
    """config.json, tokenizer_config.json and the tokenizer's class. Refuses a tokenizer that we would get wrong."""
    config, settings = (
        read_json(path) if (path := folder / name).is_file() else {}
        for name in ("config.json", "tokenizer_config.json")
    )
    if name := settings.get("tokenizer_class") or config.get("tokenizer_class"):
        settings["tokenizer_class"] = name
    scheme = schemes.find_scheme(name, config.get("model_type"), source)
    TOKENIZER_KEYS.check(settings, source)
    return config, settings, scheme


def load_tokenizer(folder: Path) -> Tokenizer:
    try:
        return _load(folder)
    except (TypeError, KeyError, AttributeError) as error:
        raise BertologyError(f"The tokenizer's settings in {folder} are damaged: {error!r}.") from error


def save_tokenizer(tokenizer: Tokenizer, folder: Path, max_length: int) -> None:
    backend = tokenizer.backend
    special = tokenizer.special_ids if tokenizer.is_framed else {}
    settings: dict[str, Any] = {f"{role}_token": tokenizer.piece(piece) for role, piece in special.items()}
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        settings |= {key: getattr(backend.normalizer, name) for key, name in schemes.NORMALISER_SETTINGS.items()}
    settings |= tokenizer.settings
    settings["model_max_length"] = min(max_length, settings.get("model_max_length") or max_length)
    if "added_tokens_decoder" in settings:
        settings["added_tokens_decoder"] = describe_added_tokens(backend)
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")
    (folder / "tokenizer.json").write_text(backend.to_str(), encoding="utf-8")
    if tokenizer.is_wordpiece:
        pieces = map(tokenizer.piece, range(backend.get_vocab_size(with_added_tokens=False)))
        (folder / "vocab.txt").write_text("".join(f"{piece}\n" for piece in pieces), encoding="utf-8", newline="\n")


def _load(folder: Path) -> Tokenizer:
    config, given, scheme = read_settings(folder, folder)
    mapped = read_special_tokens(folder, given)
    settings, name = given | mapped, given.get("tokenizer_class")
    backend = _read_backend(folder, settings, scheme)
    if backend.truncation and backend.truncation["direction"] == "left":
        settings.setdefault("truncation_side", "left")
    backend.no_truncation()
    backend.no_padding()
    if scheme.model and not isinstance(backend.model, scheme.model):
        # The family's usual tokenizer, or the one named, has no use for these pieces.
        scheme = schemes.BERT if isinstance(backend.model, models.WordPiece) else schemes.UNCHECKED
    if scheme is schemes.UNCHECKED:
        notify(f"The tokenizer of {folder} is read as its files describe it. {name or 'transformers'} may do more.")
    if scheme is not schemes.AS_DESCRIBED:
        schemes.configure(backend, settings)
    add_tokens(backend, folder, {**scheme.names, **given}, mapped, config.get("vocab_size") or 2**31)
    if scheme.doubles_sep is not None:
        names = {key: settings.get(key) or usual for key, usual in scheme.names.items()}
        schemes.join_as_usual(backend, names, doubles_sep=scheme.doubles_sep)
    if scheme.model and (found := schemes.difference(backend, settings, scheme)):
        notify(
            f"The tokenizer of {folder} follows its {vocabulary_files(folder)[0]}, and splits a sample as "
            f"{' '.join(found[0])!r}. transformers goes by tokenizer_config.json and gives {' '.join(found[1])!r}."
        )

    inputs = settings.get("model_input_names")
    wanted = scheme.segment_ids if inputs is None else "token_type_ids" in inputs
    family, pair_notice = config.get("model_type"), None
    matters = family not in _WITHOUT_SEGMENTS and config.get("type_vocab_size", 2) > 1
    if matters and inputs is None and not wanted and any(backend.encode("", "").type_ids):
        if scheme is schemes.ALBERT:  # every ALBERT would get the notice, and most are never given a pair
            pair_notice = (
                f"As in transformers 5, ALBERT gets no segment ids, though it was pretrained with them. {_ADD}"
            )
        else:
            notify(f"As in transformers, {folder} gets no segment ids, since {name} gives none. {_ADD}")
    return Tokenizer(
        backend, settings, segment_ids=wanted or not matters, pair_notice=pair_notice, autoregressive=family == "gpt2"
    )


def _read_backend(folder: Path, settings: Mapping[str, Any], scheme: schemes.Scheme) -> tokenizers.Tokenizer:
    paths = [folder / name for name in vocabulary_files(folder)]
    if not paths:
        raise BertologyError(
            f"{folder} has no tokenizer: neither tokenizer.json, nor vocab.txt, nor vocab.json with merges.txt. "
            "transformers writes a tokenizer.json for a SentencePiece model when it saves the tokenizer."
        )
    needs = {"vocab.txt": models.WordPiece, "vocab.json": models.BPE}.get(paths[0].name)
    if needs and scheme.model is not needs and (name := settings.get("tokenizer_class")):
        raise BertologyError(f"{folder} needs {name}, which {paths[0].name} does not describe. Add a tokenizer.json.")
    if needs is models.WordPiece:
        pieces = _read_pieces(paths[0])
        return schemes.build(_numbered(pieces), {"do_lower_case": not _has_capitals(pieces)})
    try:
        if needs is models.BPE:
            return schemes.build(models.BPE.from_file(*map(str, paths)), {})
        return tokenizers.Tokenizer.from_file(str(paths[0]))
    except Exception as error:  # the library raises nothing narrower
        raise BertologyError(f"{' or '.join(map(str, paths))} is damaged: {error}") from error


def _read_pieces(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
    except UnicodeDecodeError:
        raise BertologyError(f"{path} is not UTF-8 text.") from None
    return [line.rstrip(" \t") or line for line in lines]


def _has_capitals(pieces: Sequence[str]) -> bool:
    # Some capitals, such as the mathematical ones, have no lower case and stand in uncased vocabularies too.
    return any(
        piece != piece.lower() and unicodedata.is_normalized("NFKC", piece) for piece in pieces if piece[:1] not in "[<"
    )


def _numbered(pieces: Sequence[str]) -> models.WordPiece:
    return models.WordPiece({piece: number for number, piece in enumerate(pieces)}, unk_token="[UNK]")
