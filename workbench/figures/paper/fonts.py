"""Fonts that cover a figure's text: a face that comes with matplotlib, then whatever is installed."""

import dataclasses
import hashlib
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import matplotlib
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont, TTLibError
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from bertology.model.errors import BertologyError
from bertology.workbench.figures.maths import FENCED, has_formula, mathtext, split_fenced
from bertology.workbench.figures.text import clusters, is_unseen, name_characters, visible

# Bundled with matplotlib, so that a figure in Latin, Greek or Cyrillic script is the same on every machine.
_BUNDLED = {
    "serif": ("STIXGeneral.ttf", "DejaVuSerif.ttf", "DejaVuSans.ttf"),
    "sans": ("DejaVuSans.ttf", "STIXGeneral.ttf"),
}


@dataclasses.dataclass(frozen=True)
class Fonts:
    files: dict[str, Path]  # by family name, in the order of fallback
    missing: frozenset[str]
    face: str


def clusters_of(value: object) -> set[str]:
    """Every character that a description may print, each with its marks."""
    found: set[str] = set()
    seen: set[int] = set()  # the panels of a grid share one tuple of labels
    pending = [value]
    while pending:
        if id(item := pending.pop()) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, str):
            found.update(clusters(visible(FENCED.sub("", item))))
            if has_formula(item):
                _check_beside_formula(item)
        elif isinstance(item, tuple | list):
            pending += item
        elif dataclasses.is_dataclass(item):
            pending += [getattr(item, field.name) for field in dataclasses.fields(item) if field.name != "texts"]
    return found


def _check_beside_formula(text: str) -> None:
    """mathtext sets the whole label, and has no fallback to other fonts."""
    wanted = set(visible("".join(split_fenced(text))))
    for name, *_ in _BUNDLED.values():
        if missing := wanted - _covered(Path(matplotlib.get_data_path(), "fonts", "ttf", name), wanted):
            raise BertologyError(f"On paper, {name_characters(missing)} cannot be set in the maths '{mathtext(text)}'.")


def choose_fonts(printed: set[str], face: str) -> Fonts:
    """Fonts for these clusters. Call with the matplotlib lock held: this adds to matplotlib's list of fonts."""
    wanted = {"".join(character for character in cluster if not is_unseen(character)) for cluster in printed} - {""}
    files: dict[str, Path] = {}
    for path in _candidates(face):
        covered = _covered(path, wanted)
        if (covered or not files) and (embeddable := _embeddable(path, frozenset("".join(covered)))):
            files[_register(embeddable)] = embeddable
            wanted -= covered
        if not wanted:
            break
    return Fonts(files, frozenset(wanted), face)


def _candidates(face: str) -> Iterator[Path]:
    yield from (Path(matplotlib.get_data_path(), "fonts", "ttf", name) for name in _BUNDLED[face])
    yield from _installed(face)


@cache
def _installed(face: str) -> list[Path]:
    def preference(path: Path) -> tuple[bool, ...]:
        name = path.stem.lower()
        styled = any(word in name for word in ("bold", "italic", "oblique", "light", "thin", "black", "medium", "mono"))
        return styled, face not in name, "noto" not in name

    paths = sorted(Path(path) for path in font_manager.findSystemFonts() if "lastresort" not in path.lower())
    return sorted(paths, key=preference)


def _covered(path: Path, wanted: set[str]) -> set[str]:
    try:
        font = FT2Font(str(path))
    except (RuntimeError, OSError):
        return set()
    return {cluster for cluster in wanted if font.scalable and all(font.get_char_index(ord(c)) for c in cluster)}


@cache
def _register(path: Path) -> str:
    """Under a name of our own, so that matplotlib finds this very file and no other version of the family."""
    entry = font_manager.ttfFontProperty(FT2Font(str(path)))
    name = f"bertology {''.join(c for c in path.stem if c.isalnum() or c == '-')}"
    font_manager.fontManager.ttflist.append(font_manager.FontEntry(fname=entry.fname, name=name, size="scalable"))
    return name


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="bertology-fonts-")


def _embeddable(path: Path, characters: frozenset[str]) -> Path | None:
    """The font itself if it has TrueType outlines, a TrueType copy if they are PostScript, None if it has neither.

    matplotlib labels every embedded font as TrueType, and a PDF with PostScript outlines (Noto CJK) under that label
    is invalid: some viewers show other glyphs.
    """
    try:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            if any(table in font for table in ("CBDT", "sbix", "COLR")):  # colour emoji
                return None
            if "glyf" in font:
                return path
            digest = hashlib.sha256("".join(sorted(characters)).encode()).hexdigest()[:8]
            copy = Path(_scratch().name, f"{path.stem}-{digest}.ttf")
            if not copy.exists():
                _as_truetype(font, sorted(characters), copy)
            return copy
    except (TTLibError, KeyError):
        return None


def _as_truetype(font: TTFont, characters: list[str], target: Path) -> None:
    names, source = font.getBestCmap(), font.getGlyphSet()
    glyphs, metrics = {}, {}
    for name, original in [(".notdef", ".notdef"), *((f"u{ord(c):04X}", names[ord(c)]) for c in characters)]:
        pen = TTGlyphPen(None)
        source[original].draw(Cu2QuPen(pen, max_err=1.0, reverse_direction=True))
        glyphs[name], metrics[name] = pen.glyph(), font["hmtx"][original]
    em = font["head"].unitsPerEm
    ascent, descent = round(0.88 * em), round(0.12 * em)
    builder = FontBuilder(em, isTTF=True)
    builder.updateHead(created=font["head"].created, modified=font["head"].modified)  # the same bytes on every run
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(character): f"u{ord(character):04X}" for character in characters})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(metrics)
    builder.setupHorizontalHeader(ascent=ascent, descent=-descent)
    postscript_name = "".join(c for c in target.stem if c.isascii() and (c.isalnum() or c == "-"))
    builder.setupNameTable({"familyName": postscript_name, "styleName": "Regular", "psName": postscript_name})
    builder.setupOS2(sTypoAscender=ascent, sTypoDescender=-descent, usWinAscent=ascent, usWinDescent=descent)
    builder.setupPost()
    builder.save(target)
