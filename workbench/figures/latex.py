"""Literal text for pdflatex, with no package loaded."""

import re
import unicodedata

from bertology.workbench.figures.maths import TEXT_COMMAND
from bertology.workbench.figures.text import visible

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau upsilon "
    "varphi chi psi omega"
)
_MATH = {
    **{chr(ord("α") + i): name for i, name in enumerate(_GREEK.split()) if name != "-"},
    "Δ": "Delta", "Σ": "Sigma", "×": "times", "±": "pm", "·": "cdot", "→": "rightarrow", "←": "leftarrow",
    "↔": "leftrightarrow", "≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty", "‖": "|",
}  # fmt: skip

_SPELLINGS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"\\ensuremath{{\\{name}}}" for character, name in _MATH.items()},
    # The default encoding, OT1, has no place for these.
    **{character: f"{{\\fontencoding{{T1}}\\selectfont {character}}}" for character in '"«»‹›„‚ÐðÞþĄąĘęĮįŲųĐđŊŋ'},
    # After the \\ that ends a table's row, these two would be read as its arguments.
    "[": "{[}", "*": "{*}",
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}",
    "−": r"\ensuremath{-}", "\xa0": "~",
}  # fmt: skip

# What LaTeX's own UTF-8 support sets in any encoding: most of Latin-1 and Latin Extended-A, and common punctuation.
_AS_TYPED = frozenset({*map(chr, range(0x20, 0x7F)), *map(chr, range(0xA1, 0x17F)), *"–—‘’“”…€•†‡‰"}) - set("ĦħĸĿŀŉŦŧ")


def unsupported(text: str) -> set[str]:
    """The characters that pdflatex cannot set."""
    return set(unicodedata.normalize("NFC", visible(text))) - _AS_TYPED - _SPELLINGS.keys()


def escape(text: str) -> str:
    """Source that prints `text`. What only XeLaTeX and LuaLaTeX can set appears under pdflatex as a code point."""
    source = "".join(map(_spell, unicodedata.normalize("NFC", visible(text))))
    return re.sub(r"([-,' ])(?=\1)", r"\1{}", source)  # no dashes from --, no quotes from ,, and no lost space


def formula(source: str) -> str:
    """Maths that mathtext has accepted. It reads \\text, a bare & and the like literally, so LaTeX must too."""

    def spelled(match: re.Match[str]) -> str:
        if match["text"] is not None:
            return f"\\mbox{{{escape(match['text'])}}}"
        return match[0] if len(match[0]) > 1 else _spell(match[0])

    return "$" + re.sub(TEXT_COMMAND + r"|\\.|[%#&]|[^ -~]", spelled, source) + "$"


def _spell(character: str) -> str:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character in _AS_TYPED:
        return character
    return f"{{\\ifdefined\\Umathchar {character}\\else [U+{ord(character):04X}]\\fi}}"
