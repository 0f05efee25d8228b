"""Special and added tokens, which a folder may spread over four files. Their precedence is that of transformers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import AddedToken

from bertology.model.errors import notify
from bertology.model.storage import read_json

_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
_ROLES = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))
_EXTRA, _OLD_EXTRA = "extra_special_tokens", "additional_special_tokens"

Token = str | Mapping[str, Any]  # its text, or its text as "content" beside its flags


def content(token: Token) -> str:
    return token if isinstance(token, str) else str(token["content"])


def read_special_tokens(folder: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What special_tokens_map.json says, spelled as tokenizer_config.json would. `added_tokens_decoder` ousts it."""
    if "added_tokens_decoder" in settings or not (path := folder / "special_tokens_map.json").is_file():
        return {}

    def typed(token: Token) -> Token:
        return token if isinstance(token, str) else {**token, "special": True, "__type": "AddedToken"}

    found: dict[str, Any] = {}
    for key, value in read_json(path).items():
        if isinstance(value, list):
            earlier = _listed(settings.get(key))
            found[key] = earlier + [typed(token) for token in value if content(token) not in map(content, earlier)]
        elif value:
            found[key] = value if key == _EXTRA else typed(value)
    return found


def add_tokens(
    backend: tokenizers.Tokenizer, folder: Path, settings: Mapping[str, Any], mapped: Mapping[str, Any], room: int
) -> None:
    """`mapped` is from `read_special_tokens`, and `room` is the number of the model's embeddings."""
    present, merged = backend.get_added_tokens_decoder(), {**settings, **mapped}
    named = [token for role in _ROLES if (token := merged.get(role))]
    numbered = {int(number): _token(token) for number, token in settings.get("added_tokens_decoder", {}).items()}
    if "added_tokens_decoder" not in settings and (path := folder / "added_tokens.json").is_file():
        special = set(map(content, named + (_listed(merged.get(_EXTRA)) or _listed(settings.get(_OLD_EXTRA)))))
        numbered = {
            int(number): AddedToken(text, special=text in special, normalized=text not in special)
            for text, number in read_json(path).items()
            if number not in present
        }
    for number, token in sorted(numbered.items()):
        if repr(present.get(number)) != repr(token):
            backend.add_tokens([token])
        if (found := backend.token_to_id(token.content)) != number:
            notify(f"{folder} lists {token.content!r} as id {number}. As in transformers, it is read as id {found}.")

    others: list[Token] = [value for key, value in merged.items() if key.endswith("_token") and isinstance(value, str)]
    others += _listed(merged.get("model_specific_special_tokens"))
    others += _listed(merged.get(_EXTRA)) or _listed(merged.get(_OLD_EXTRA))
    added = {token.content for token in backend.get_added_tokens_decoder().values()}
    for special_token in named + others:
        text = content(special_token)
        # Some folders name a token that has no embedding. transformers fails only on a text that holds it.
        if text and text not in added and (backend.token_to_id(text) is not None or backend.get_vocab_size() < room):
            backend.add_special_tokens([_token(special_token)])
            added.add(text)


def describe_added_tokens(backend: tokenizers.Tokenizer) -> dict[str, dict[str, Any]]:
    """The value of `added_tokens_decoder`."""
    return {
        str(number): {name: getattr(token, name) for name in ("content", *_FLAGS)}
        for number, token in sorted(backend.get_added_tokens_decoder().items())
    }


def _token(token: Token) -> AddedToken:
    if isinstance(token, str):
        return AddedToken(token, special=True)
    return AddedToken(token["content"], **{flag: token[flag] for flag in _FLAGS if flag in token})


def _listed(tokens: list[Token] | Mapping[str, Token] | None) -> list[Token]:
    return list(tokens.values() if isinstance(tokens, Mapping) else tokens or ())
