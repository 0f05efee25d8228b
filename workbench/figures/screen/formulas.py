"""A formula in Unicode and the few tags that Plotly reads, since a page has no typesetter for maths offline."""

import html
import re
import unicodedata

from bertology.workbench.figures.maths import split_fenced

_TOKEN = re.compile(r"\\(?:text|operatorname)\{[^}]*\}|\\(?:left|right)\.|\\[A-Za-z]+|\\.|\S")
_ACCENTS = {
    "hat": "\u0302", "widehat": "\u0302", "bar": "\u0304", "overline": "\u0305", "tilde": "\u0303",
    "widetilde": "\u0303", "vec": "\u20d7", "dot": "\u0307", "ddot": "\u0308",
}  # fmt: skip
_SPACES = {",": "\u2009", ":": " ", ";": " ", " ": " ", "quad": "\u2003", "qquad": "\u2003\u2003", "!": ""}
_UNSEEN = ("left", "right", "left.", "right.", "middle", "rm", "it", "bf", "cal", "sf", "tt")
_ALPHABETS = {"mathcal": "SCRIPT", "mathscr": "SCRIPT", "mathbb": "DOUBLE-STRUCK"}
_RELATIONS = "=<>≤≥≈≠∼∈→"


def escaped(text: str) -> str:
    """Plotly reads tags in any text, $ as mathematics and %{ as a template, but it does decode entities."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def tagged(text: str) -> str:
    """Fenced text for Plotly."""
    return "".join(_formula(part) if at % 2 else escaped(part) for at, part in enumerate(split_fenced(text)))


def untagged(text: str) -> str:
    """Fenced text for a place that takes no tags."""
    source = re.sub(r"<(su[bp])>(.*?)</\1>", _script, re.sub("</?[ib]>", "", tagged(text)))
    return html.unescape(re.sub("</?su[bp]>", "", source))


def _script(match: re.Match[str]) -> str:
    return ("_" if match[1] == "sub" else "^") + _bracketed(match[2])


def _bracketed(source: str) -> str:
    return source if re.fullmatch(r"[\w.]+", re.sub("<[^>]*>", "", source)) else f"({source})"


def _formula(source: str) -> str:
    return _group(_TOKEN.findall(source)[::-1], True).replace("%{", "&#37;{")


def _group(tokens: list[str], italic: bool) -> str:
    """Takes tokens from the end of the list, up to a closing brace."""
    parts = []
    while tokens and tokens[-1] != "}":
        parts.append(_atom(tokens, italic))
    del tokens[-1:]
    return "".join(parts).replace("</i><i>", "")


def _atom(tokens: list[str], italic: bool) -> str:
    token = tokens.pop() if tokens else ""
    name = token[1:] if token.startswith("\\") else None
    if token == "{":
        return _group(tokens, italic)
    if token in ("_", "^"):
        tag = "sub" if token == "_" else "sup"
        return f"<{tag}>{_atom(tokens, italic).replace(' ', '')}</{tag}>"
    if name is None:
        return _symbol({"-": "−", "'": "′", "~": " "}.get(token, token), italic)
    if name.endswith("}") and "{" in name:
        return escaped(name.partition("{")[2][:-1])
    if name in ("frac", "dfrac"):
        fraction = "/".join(_bracketed(_atom(tokens, italic)) for _ in range(2))
        return fraction if not tokens or tokens[-1] in "}+-=,)" else f"({fraction})"
    if name == "sqrt" and tokens[-1:] != ["["]:
        return "√" + _bracketed(_atom(tokens, italic))
    if name in _ACCENTS:
        return re.sub(r"(</i>)?$", lambda end: _ACCENTS[name] + end[0], _atom(tokens, italic), count=1)
    if name in _ALPHABETS:
        return re.sub("[A-Z]", lambda letter: _capital(letter[0], _ALPHABETS[name]), _atom(tokens, False))
    if name.startswith("math") or name == "boldsymbol":
        inner = _atom(tokens, name in ("mathit", "boldsymbol"))
        return f"<b>{inner}</b>" if name in ("mathbf", "boldsymbol") else inner
    return "" if name in _UNSEEN else _SPACES[name] if name in _SPACES else _command(name, tokens, italic)


def _command(name: str, tokens: list[str], italic: bool) -> str:
    from matplotlib.mathtext import get_unicode_index

    try:
        return _symbol(chr(get_unicode_index(f"\\{name}")), italic)
    except ValueError:  # a function such as \log is its name; anything rarer shows as it was typed
        if tokens[-1:] in (["{"], ["["]):
            arguments = []
            while tokens[-1:] == ["{"]:
                arguments.append(f"({_atom(tokens, italic)})")
            return escaped(name) + "".join(arguments)
        return escaped(name) + "\u2009" * name.isalpha()


def _symbol(character: str, italic: bool) -> str:
    if character and character in _RELATIONS:
        return f" {escaped(character)} "
    slanted = italic and character.isalpha() and (character.isascii() or character.islower())
    return f"<i>{character}</i>" if slanted else escaped(character)


def _capital(letter: str, alphabet: str) -> str:
    try:
        return unicodedata.lookup(f"MATHEMATICAL {alphabet} CAPITAL {letter}")
    except KeyError:  # the commonest, such as ℒ and ℝ, were in Unicode before the rest
        return unicodedata.lookup(f"{alphabet} CAPITAL {letter}")
