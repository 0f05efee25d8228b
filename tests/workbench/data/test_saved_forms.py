"""However a file was saved, every reader gives what it gives for the clean one."""

import bz2
import dataclasses
import gzip
import json
import lzma
import unicodedata

import pytest
from xopen import xopen

from bertology.model import BertologyError
from bertology.workbench import data
from bertology.workbench.data import limits, text

SQUAD = {
    "data": [
        {
            "title": "Café",
            "paragraphs": [
                {
                    "context": "Zoë’s café is in Köln.",
                    "qas": [{"id": "1", "question": "Where?", "answers": [{"text": "Köln", "answer_start": 17}]}],
                }
            ],
        }
    ]
}
SAMPLES = {
    "corpus.txt": (data.read_corpus, "Zoë’s café.\nIt is open.\n\nSecond one in Köln\n"),
    "corpus.jsonl": (data.read_corpus, '{"text": "Zoë’s café."}\n{"text": "Köln"}\n'),
    "lines.txt": (data.read_texts, "Zoë’s café.\nA café\n"),
    "tree.conllu": (
        data.read_conllu,
        "1\tZoë\tZoë\tPROPN\t_\t_\t2\tnsubj\t_\t_\n2\tis\tbe\tVERB\t_\t_\t0\troot\t_\t_\n\n",
    ),
    "names.bio": (data.read_bio, "Zoë\tB-PER\nsits\tO\n\nKöln\tB-LOC\n"),
    "table.csv": (data.read_examples, 'text,label\n"Zoë’s café, open",très\nNA,01\n'),
    "table.json": (data.read_examples, '[{"text": "Zoë", "label": "très"},\n{"text": "null", "label": 1}]\n'),
    "squad.json": (data.read_squad, json.dumps(SQUAD, ensure_ascii=False, indent=1) + "\n"),
    "gap.tsv": (
        data.read_gap,
        "Text\tPronoun\tPronoun-offset\tA\tA-offset\tA-coref\tB\tB-offset\tB-coref\n"
        "Zoë met René, and she left.\tshe\t18\tZoë\t0\tTRUE\tRené\t8\tFALSE\n",
    ),
    "pairs.tsv": (data.read_minimal_pairs, "good\tbad\tparadigm\nZoë sits.\tZoë sit.\tverbs\n"),
    "wic.txt": (data.read_wic, "café\tN\t1-0\tA café .\tCafés close .\tT\n"),
}
SAVED = {
    "byte-order mark": lambda content: content.encode("utf-8-sig"),
    "UTF-16": lambda content: content.encode("utf-16"),
    "UTF-16 without a mark": lambda content: content.encode("utf-16-be"),
    "Windows-1252": lambda content: content.encode("cp1252"),
    "Windows-1252, no last newline": lambda content: content.rstrip("\n").encode("cp1252"),
    "CRLF": lambda content: content.replace("\n", "\r\n").encode(),
    "CR": lambda content: content.replace("\n", "\r").encode(),
    "no last newline": lambda content: content.rstrip("\n").encode(),
    "blank lines around": lambda content: f"\n \n{content}\n\n".encode(),
    "decomposed": lambda content: unicodedata.normalize("NFD", content).encode(),
    "gzip": lambda content: gzip.compress(content.encode()),
    "bzip2 of UTF-16": lambda content: bz2.compress(content.encode("utf-16")),
    "xz": lambda content: lzma.compress(content.encode()),
}


def without_sources(records):
    return [record if isinstance(record, str) else dataclasses.replace(record, source="") for record in records]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_saved_form_reads_as_the_clean_file(name, write):
    read, content = SAMPLES[name]
    clean = without_sources(read(write(name, content)))
    assert "é" in repr(clean) or "ë" in repr(clean)
    for form, save in SAVED.items():
        assert without_sources(read(write(f"mes données 数据/{name}", save(content)))) == clean, form


def test_toml_in_every_saved_form(write):
    for form, save in SAVED.items():
        settings = data.read_toml(write("a.toml", save('name = "Zoë"\n[probe]\nseed = 1\n')))
        assert (text.compose(settings["name"]), settings["probe"]) == ("Zoë", {"seed": 1}), form


@pytest.mark.parametrize("name", SAMPLES)
def test_an_empty_or_binary_file_is_refused(name, write):
    for content in (b"", b"\n\n", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", gzip.compress(b"a b c\n" * 100)[:-9]):
        with pytest.raises(BertologyError, match=name):
            list(SAMPLES[name][0](write(name, content)))


def test_characters_and_line_ends_survive_chunk_boundaries(write, monkeypatch):
    monkeypatch.setattr(text, "_CHUNK", 7)
    lines = ["naïve 特性 😀", "a\u2028b\x85c\x0cd", "é" * 9]
    for encoding in ("utf-8", "utf-16"):
        path = write("a.txt", "\r\n".join(lines).encode(encoding))
        assert list(text.read_lines(path)) == list(enumerate(lines, 1))


def test_windows_1252_is_noticed_however_late_its_first_accent(write, notices):
    path = write("a.txt", b"plain\n" * 100_000 + "“café”\n".encode("cp1252"))
    assert data.read_texts(path)[-1] == "“café”"
    assert notices == [f"{path} is not UTF-8 and was read as Windows-1252."]


@pytest.mark.parametrize(
    "content", ["déjà vu\nnaïve\n".encode() + b"caf\xe9 noir\n", b"a\nb\n" + "Привет, мир\n".encode("cp1251")]
)
def test_mixed_or_other_encodings_are_refused_not_garbled(content, write):
    with pytest.raises(BertologyError, match=r"a\.txt:3: byte 0x.. is not valid UTF-8"):
        data.read_texts(write("a.txt", content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be", "cp1252"])
@pytest.mark.parametrize("content", ["café", "¿Qué año? ¡Sí!\n", "Hääyö ääliö älä lyö\n", "£5,±3°\n"])
def test_a_short_text_with_many_accents_is_read(content, encoding, write, notices):
    assert text.read_whole(write("a.txt", content.encode(encoding))) == content
    assert bool(notices) == (encoding not in ("utf-8", "utf-32")), "a guess is reported, and only a guess"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_text_that_quotes_garbled_letters_is_read_as_it_is(encoding, write):
    assert text.read_whole(write("a.txt", "Ã© Ã¨ Ã©\n".encode(encoding))) == "Ã© Ã¨ Ã©\n"


@pytest.mark.parametrize(("letter", "encoding"), [("é", "utf-8"), ("😀", "utf-8"), ("é", "cp1252")])
def test_the_first_accent_may_stand_anywhere_in_a_chunk(letter, encoding, write, monkeypatch):
    monkeypatch.setattr(text, "_CHUNK", 8)
    for before in range(17):
        content = "a" * before + f"{letter} b" * 9
        assert text.read_whole(write("a.txt", content.encode(encoding))) == content


def test_utf_8_after_windows_1252_is_refused(write):
    with pytest.raises(BertologyError, match="changes its encoding"):
        text.read_whole(write("a.txt", b"caf\xe9\n" + b"plain\n" * 100_000 + "naïve\n".encode()))


def test_compression_is_told_by_content_not_by_name(write):
    assert text.read_whole(write("a.txt.gz", "unpacked on download")) == "unpacked on download"
    with xopen(path := write("a.csv.zst", ""), "wb", threads=0) as file:
        file.write(b"text\n")
    assert (text.suffix(path), text.read_whole(path)) == (".csv", "text\n")


@pytest.mark.parametrize(
    ("limit", "read", "name", "content", "message"),
    [
        ("MAX_LINE_CHARACTERS", data.read_corpus, "a.txt", "a\n" + "b" * 600_000, r"a\.txt:2: the line is longer"),
        ("MAX_TEXT_CHARACTERS", data.read_examples, "a.csv", f"text,label\n{'b' * 1001},x\n", r"a\.csv:2: a text of"),
        ("MAX_FILE_CHARACTERS", data.read_squad, "a.json", gzip.compress(b" " * 10**6), "more than the limit"),
    ],
    ids=["line", "text", "file"],
)
def test_limits(limit, read, name, content, message, write, monkeypatch):
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(BertologyError, match=message):
        list(read(write(name, content)))


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_nesting_is_refused(depth, write):
    with pytest.raises(BertologyError, match="nested deeper"):
        data.read_json(write("a.json", "[" * depth + "]" * depth))
    with pytest.raises(BertologyError, match="nested deeper"):
        data.read_toml(write("a.toml", "a = " + "[" * depth + "]" * depth))


def test_brackets_in_strings_are_not_nesting(write):
    assert data.read_json(write("a.json", json.dumps({"a": '\\"' + "[{" * 500}))) == {"a": '\\"' + "[{" * 500}


def test_broken_json_and_toml_name_the_line(write):
    with pytest.raises(BertologyError, match=r"a\.json:3: not valid JSON"):
        data.read_json(write("a.json", '{\n"a": 1,\n"b": }\n'))
    with pytest.raises(BertologyError, match=r"a\.json:2: the key 'a' occurs twice"):
        data.read_json(write("a.json", '[{"a": 1},\n{"a": 1, "b": 2, "a": 3}]'))
    with pytest.raises(BertologyError, match=r"a\.toml:2: not valid TOML.*single quotes"):
        data.read_toml(write("a.toml", 'a = 1\ntrain = "C:\\data\\a.csv"\n'))


@pytest.mark.parametrize(
    ("name", "ending"), [("../../up.CSV", ".csv"), ("C:\\a\\b.conllu.gz", ".conllu.gz"), ("a.csv/../b\0.py", "")]
)
def test_the_name_of_an_upload_never_becomes_a_path(name, ending, tmp_path):
    path = data.store_upload(name, b"content", tmp_path / "a" / "uploads")
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]
    assert path == tmp_path / "a" / "uploads" / f"upload-{data.data_hash(path)[:16]}{ending}"


def test_an_upload_over_the_limit_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 5)
    with pytest.raises(BertologyError, match="over the limit"):
        data.store_upload("a.csv", b"content", tmp_path)
    assert not list(tmp_path.iterdir())
