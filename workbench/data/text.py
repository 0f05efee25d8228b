"""The one way in: a file's bytes become text, whatever its compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path

from bertology.model.errors import BertologyError, notify
from bertology.workbench.data import limits

_CHUNK = 1 << 18
_COMPRESSED = (".gz", ".bz2", ".xz")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
_HIGH_BYTES = re.compile(rb"[\x80-\xff]+")


def compose(text: str) -> str:
    """Accents in their composed form, so that the same word is the same string from any editor."""
    return unicodedata.normalize("NFC", text)


def suffix(path: Path) -> str:
    """The extension in lower case, looking through that of a compressor."""
    return Path(path.stem).suffix.lower() if path.suffix.lower() in _COMPRESSED else path.suffix.lower()


def read_bytes(path: Path) -> Iterator[bytes]:
    """The content in chunks, decompressed if it starts as gzip, bzip2 or xz does."""
    try:
        with path.open("rb") as file:
            start = file.peek(10)
            stream: io.BufferedIOBase = file
            if start.startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=file)
            elif re.match(rb"BZh\d(1AY&SY|\x17rE8P\x90)", start):
                stream = bz2.BZ2File(file)
            elif start.startswith(b"\xfd7zXZ"):
                stream = lzma.LZMAFile(file)  # noqa: SIM115 (closed below)
            with stream:
                while chunk := stream.read(_CHUNK):
                    yield chunk
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise BertologyError(f"{path} is cut short or damaged: {error}.") from error
    except OSError as error:
        raise BertologyError(f"Cannot read {path}: {error.strerror or error}.") from error


def _declared_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0:4096:2].count(0), start[1:4096:2].count(0)
    if max(even, odd) > min(len(start), 4096) / 16 and max(even, odd) > 8 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"  # the zero halves of ASCII characters give it away
    return None


def _is_western(chunk: bytes) -> bool:
    """Whether bytes that are not UTF-8 look like Windows-1252: accents scattered among ASCII letters."""
    runs = _HIGH_BYTES.findall(chunk)
    high = sum(map(len, runs))
    as_utf8 = sum(map(len, _UTF8_LETTER.findall(chunk)))
    in_long_runs = sum(len(run) for run in runs if len(run) > 3)  # Cyrillic, Greek or CJK in an older encoding
    return 2 * as_utf8 <= high and 2 * in_long_runs <= high and not re.search(rb"[\0\x81\x8d\x8f\x90\x9d]", chunk)


def _decode(path: Path) -> Iterator[str]:
    """Text in chunks, with every line end as "\\n". The encoding is settled by the first bytes that are not ASCII."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder: codecs.IncrementalDecoder | None = None
    encoding, settled, line = "utf-8", False, 1
    try:
        for chunk in read_bytes(path):
            if decoder is None:
                declared = _declared_encoding(chunk)
                encoding, settled = declared or "utf-8", declared is not None
                decoder = codecs.getincrementaldecoder(encoding)()
            if encoding == "cp1252" and not _is_western(chunk):
                raise BertologyError(f"{path} changes its encoding after line {line}. Save it as UTF-8.")
            pending = decoder.getstate()[0]
            try:
                text = decoder.decode(chunk)
            except UnicodeDecodeError:
                if settled or not _is_western(pending + chunk):
                    raise
                notify(f"{path} is not UTF-8 and was read as Windows-1252.")
                encoding, decoder = "cp1252", codecs.getincrementaldecoder("cp1252")()
                text = decoder.decode(pending + chunk)
            settled = settled or not text.isascii()
            text = newlines.decode(text)
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise BertologyError(f"{path}:{line}: a NUL character; this is not a text file, or it is damaged.")
            line += text.count("\n")
            yield text
        rest = ""
        if decoder and not settled and (pending := decoder.getstate()[0]) and _is_western(pending):
            notify(f"{path} is not UTF-8 and was read as Windows-1252.")  # its only accent is its last letter
            rest = pending.decode("cp1252")
        elif decoder:
            rest = decoder.decode(b"", final=True)
        yield newlines.decode(rest, final=True)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        name = encoding.removesuffix("-sig").upper()
        raise BertologyError(
            f"{path}:{line}: byte 0x{error.object[error.start]:02X} is not valid {name}. "
            "The file is damaged, is not text, or has an encoding that cannot be told. Save it as UTF-8."
        ) from error


def read_lines(path: Path, *, whole: bool = True) -> Iterator[tuple[int, str]]:
    """Each line with its number, accents as stored. A caller that keeps no lines passes `whole=False`."""
    number, rest, size = 0, "", 0
    for chunk in _decode(path):
        size += len(chunk)
        if whole:
            check_size(path, size)
        # Not splitlines(): it also splits at U+2028, U+0085 and form feeds, which are text.
        *lines, rest = (rest + chunk).split("\n")
        if len(lines[0] if lines else rest) > limits.MAX_LINE_CHARACTERS:
            raise BertologyError(
                f"{path}:{number + 1}: the line is longer than the limit of {limits.MAX_LINE_CHARACTERS:,} characters."
            )
        for line in lines:
            number += 1
            yield number, line
    if rest:
        yield number + 1, rest


def read_whole(path: Path) -> str:
    chunks, size = [], 0
    for chunk in _decode(path):
        size += len(chunk)
        check_size(path, size)
        chunks.append(chunk)
    return "".join(chunks)


def first_lines(path: Path) -> list[str]:
    """The opening lines that are not blank, by which a layout is told. The last may be cut."""
    start = ""
    for chunk in _decode(path):
        start = (start + chunk).lstrip("\n")
        if len(start) >= _CHUNK // 4:
            break
    return [line for line in start.split("\n") if line.strip()][:200]


def check_size(path: Path, size: int) -> None:
    if size > limits.MAX_FILE_CHARACTERS:
        raise BertologyError(f"{path} holds more than the limit of {limits.MAX_FILE_CHARACTERS:,} characters.")


def check_text(text: str, source: str) -> str:
    if len(text) > limits.MAX_TEXT_CHARACTERS:
        raise BertologyError(
            f"{source}: a text of {len(text):,} characters is over the limit of {limits.MAX_TEXT_CHARACTERS:,}."
        )
    return check_characters(text, source)


def check_characters(text: str, source: str) -> str:
    """JSON can spell half of an emoji, which no tokenizer accepts."""
    if not text.isascii() and (half := re.search("[\ud800-\udfff]", text)):
        raise BertologyError(f"{source}: the text holds {half[0]!a}, which is half of a character.")
    return text


def shorten(text: str) -> str:
    """A value as an error message quotes it."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def locate(passage: str, text: str, start: int, source: str) -> int:
    """Check that `text` stands at `start` in `passage`, and give its offset in the composed passage.

    The offset may count the passage as stored, or as it was before an editor decomposed its accents.
    """
    composed, wanted = compose(passage), compose(text)
    for offset in (len(compose(passage[:start])), start):
        if start >= 0 and composed.startswith(wanted, offset):
            return offset
    hint = f"It stands at {composed.index(wanted)}." if wanted in composed else "It is nowhere in the passage."
    found = shorten(passage[max(start, 0) :][: len(text)])
    raise BertologyError(f"{source}: offset {start} points at {found}, not at {shorten(text)}. {hint}")
