"""Files that look like something they are not: labels are never scored as text, nor prose taken for labels."""

import json
import logging

import pandas as pd
import pytest

from bertology.workbench import (
    BertologyError,
    read_choices,
    read_corpus,
    read_examples,
    read_minimal_pairs,
    read_tagged,
    read_texts,
)
from bertology.workbench.data.data import Data
from bertology.workbench.data.showing import read_any

TEXTS = [f"the {noun} is tired, they say" for noun in ("baker", "pilot", "nurse", "farmer", "judge", "author")]


def labels(*cells, name="label"):
    return [one.label for one in read_examples([{"text": "a", name: cell} for cell in cells], kind="classes")]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("{bit} {text}", 2),
        ("{number}. {text}", 2),
        ("({number}) {text}", 2),
        ("{name} ||| {text}", 2),
        ("DESC:{name} {text}", 2),
        ("{text};{name}", 1),
        ("{text}@{name}", 1),
        ("{mood} {text}", 2),
    ],
)
def test_a_label_beside_a_text_is_not_part_of_it(write, line, text):
    lines = [
        line.format(text=one, number=at + 1, bit=at % 2, name=("joy", "fear")[at % 2], mood=("pos", "neg")[at % 2])
        for at, one in enumerate(TEXTS)
    ]
    path = write("a.txt", "\n".join(lines))
    with pytest.raises(BertologyError, match=r"--column text=NAME.*--column text=0"):
        read_texts(path)
    assert read_texts(path, columns={"text": text}) == TEXTS
    assert read_texts(path, columns={"text": 0}) == lines


@pytest.mark.parametrize(
    ("content", "what"),
    [
        ("The/DT cat/NN ./.\nIt/PRP sat/VBD", "tags attached"),
        ("The_at cat_nn\nIt_pps sat_vbd", "tags attached"),
        ('<corpus>\n<seg id="1">A cat.</seg>\n</corpus>', "XML"),
        ("#begin document (bc/x); part 000\nbc/x 0 0 The DT (TOP(NP* -", "CoNLL-2012"),
        ("(NP (DT the) (NN cat))\n(NP (PRP it))", "bracketed trees"),
        ("S This are a cat .\nA 1 2|||R:VERB|||is|||REQUIRED|||-NONE-|||0", "M2"),
        ("the" + " 0.418 -0.24968 1.2e-05" * 4 + "\ncat" + " -1.5 0 0.25" * 4, "word vectors"),
    ],
)
def test_what_is_refused_as_prose_can_be_read_as_it_stands(write, content, what):
    path = write("a.txt", content)
    with pytest.raises(BertologyError, match=f"{what}.*--column text=0"):
        read_texts(path)
    assert [[*one.lines] for one in read_corpus(path, columns={"text": 0})] == [content.split("\n")]


@pytest.mark.parametrize(
    "content",
    [
        "(2019) Smith wrote this.\nHe was right.",
        "(SAN FRANCISCO) The fog came.\nIt left.",
        "2 bakers came.\n30 pilots left.\n7 nurses stayed.\n12 judges slept.",
        "1990 was warm.\n1990 was wet.\n1991 was cold.\n1991 was dry.",
        "1 + 1 = 2\n1 + 2 = 3\n1 + 3 = 4\n1 + 4 = 5",
        "Write to bob@work\nWrite to ann@home",
    ],
)
def test_prose_stays_prose(write, content):
    assert read_texts(write("a.txt", content)) == content.split("\n")


def test_marks_and_ids_are_not_text(write):
    assert read_texts(write("a.txt", "<s> a cat sat </s>\n<s> it <unk> </s>")) == ["a cat sat", "it [UNK]"]
    with pytest.raises(BertologyError, match="'sentence' holds numbers or ids"):
        read_texts(write("a.csv", "sentence,word,tag\ns1,Oslo,B-LOC\n,froze,O\ns2,Rain,O\n"))


def test_wikitext_in_a_table_is_read_as_its_file_is(write):
    rows = ["", " = Salt = \n", "", " A two @-@ week <unk> . \n", "", " = = Uses = = \n", "", " Many . \n", ""]
    rows += [" = Tea = \n", "", " Hot . \n"]
    jsonl = write("a.jsonl", "".join(json.dumps({"text": row}) + "\n" for row in rows))
    for data in (write("a.txt", "".join(row or "\n" for row in rows)), pd.DataFrame({"text": rows}), jsonl):
        assert [one.lines for one in read_corpus(data)] == [("A two-week [UNK] .", "Many ."), ("Hot .",)]
        assert read_texts(data) == ["A two-week [UNK] .", "Many .", "Hot ."]


def test_a_streamed_corpus_says_what_it_leaves_unread(write, notices, caplog):
    path = write("a.jsonl", "".join(json.dumps({"question": "why", "passage": text}) + "\n" for text in TEXTS))
    with caplog.at_level(logging.INFO, "bertology"):
        list(read_corpus(path))
    assert caplog.messages == [f"Read {path} as JSON Lines: 6 documents; text = question; not read: passage."]
    assert "does not read 'passage'" in notices[0]


def test_a_star_is_not_scored(write, notices):
    path = write("a.txt", "a cat is\n*a cat are\n*so* it is\n*so* it are\n")
    found = read_minimal_pairs(path, pair_order="good-first")
    assert [(one.good, one.bad) for one in found] == [("a cat is", "a cat are"), ("*so* it is", "*so* it are")]
    assert notices == ["The star before 1 bad sentences was left out."]
    with pytest.raises(BertologyError, match="the good sentence has the star"):
        read_minimal_pairs(path, pair_order="bad-first")


def test_words_are_not_scored_without_their_context(write):
    path = write("a.csv", "sentence,correct,incorrect\nThe cat [MASK] here.,is,are\n")
    with pytest.raises(BertologyError, match="single words beside 'sentence'"):
        read_minimal_pairs(path)
    assert read_minimal_pairs(path, good_column="correct", bad_column="incorrect")[0].good == "is"


def test_flagged_lines_in_blocks_are_not_paired_across(write):
    block = "True\tthe cat is\nTrue\tthe cats are\nFalse\tthe cat are\nFalse\tthe cats is\n"
    with pytest.raises(BertologyError, match="not clear which belong together"):
        read_minimal_pairs(write("a.txt", block * 2))


def test_regions_are_told_by_their_rows_and_not_by_their_names_alone(write):
    header = "item,condition,region,text\n"
    assert read_texts(write("a.csv", header + "1,a,1,The cat\n1,a,2,sleeps\n")) == ["The cat sleeps"]
    assert read_texts(write("b.csv", header + "1,new,north,Fine.\n1,used,south,Worn.\n")) == ["Fine.", "Worn."]


@pytest.mark.parametrize("content", ["O\tsee\nB-ACTOR\tBob\n\nO\tgo\n", "en:see\tO\nen:Bob\tB-ACTOR\n\nen:go\tO\n"])
def test_words_are_words_where_the_tag_or_the_language_comes_first(write, content):
    path = write("a.txt", content)
    found = [(one.words, one.labels("bio")) for one in read_tagged(path)]
    assert found == [(("see", "Bob"), ("O", "B-ACTOR")), (("go",), ("O",))]
    assert read_texts(path) == ["see Bob", "go"]


def test_classes_with_brackets_or_commas_in_their_names_are_no_lists():
    for names in (["(0, 5]", "(5, 10]"], ["[POS]", "[NEG]"], ["[5-8]", "[9-12]"], ["Arts, Culture", "Sport"]):
        assert labels(*names, name="labels") == names
    assert labels("[joy]", "[joy, fear]") == [("joy",), ("joy", "fear")]
    assert labels("joy;fear", "joy;grief", name="labels") == [("joy", "fear"), ("joy", "grief")]


def test_a_list_of_tags_is_not_several_labels_of_a_text():
    row = {"text": "Rain reached Lisbon", "labels": ["O", "O", "B-LOC"]}
    for rows in ([row], [{**row, "tokens": row["text"].split()}]):
        assert read_tagged(rows)[0].labels("bio") == ("O", "O", "B-LOC")
        with pytest.raises(BertologyError, match="each word has a label of its own"):
            read_examples(rows)
    assert read_examples([{"text": "fly to Oslo", "tags": "O O B-LOC", "label": "flight"}])[0].label == "flight"


@pytest.mark.parametrize("choices", [{"answerA": "Ann", "answerB": "Bob"}, {"choices": ["Ann", "Bob"]}])
def test_the_number_of_a_choice_is_no_class(choices):
    with pytest.raises(BertologyError, match="which of the choices is right"):
        read_examples([{"question": "Who?", **choices, "label": 1}])


def test_a_label_column_outranks_boolqs_answer():
    row = {"question": "Who?", "passage": "Ann left.", "answer": "Ann", "label": "answerable"}
    assert read_examples([row])[0].label == "answerable"


def test_a_folder_gives_no_labels_as_text_and_no_dev_rows_for_training(write):
    write("own/x.labels.txt", "name other\n")
    folder = write("own/x.txt", "Oslo froze\n").parent
    assert read_texts(folder) == ["Oslo froze"] and read_tagged(folder)[0].labels("tags") == ("name", "other")
    for name, rows in {"train.tsv": "a\t1\n", "dev.tsv": "b\t0\n", "all_train.txt": "a\t1\nb\t0\n"}.items():
        folder = write(f"MRPC/{name}", "text\tlabel\n" + rows).parent
    assert [one.text for one in read_examples(folder, split="train")] == ["a"]
    write("both/edited/a.txt", "One.")
    assert read_texts(write("both/original/a.txt", "Two.").parent.parent) == ["One.", "Two."]


NOUNS = [text.split()[1] for text in TEXTS]


@pytest.mark.parametrize("line", ["{word} {tag}", "{word}\t{tag}", "{tag}\t{word}"])
@pytest.mark.parametrize("tags", [("en", "es", "en"), ("O", "person", "O")])
def test_a_words_own_label_is_neither_prose_nor_the_word(write, line, tags):
    sentences = [("the", noun, "ran") for noun in NOUNS]
    rows = ([line.format(word=word, tag=tag) for word, tag in zip(words, tags, strict=True)] for words in sentences)
    path = write("a.conll", "\n\n".join("\n".join(["# id = 1", *lines]) for lines in rows))
    assert [(one.words, one.labels("tags")) for one in read_tagged(path)] == [(words, tags) for words in sentences]
    assert read_texts(path) == [" ".join(words) for words in sentences]


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_the_flags_that_a_refusal_names_choose_among_a_words_labels(write, gap):
    path = write(
        "a.txt", "-DOCSTART- x x\n\nBirds NNS many\nsing VBP none\n\nIt PRP one\nsang VBD none\n".replace(" ", gap)
    )
    with pytest.raises(BertologyError, match="--column words=1 --column tags=NUMBER"):
        read_tagged(path)
    found = read_tagged(path, columns={"words": 1, "tags": 2})
    assert [(one.text, one.labels("tags")) for one in found] == [
        ("Birds sing", ("NNS", "VBP")),
        ("It sang", ("PRP", "VBD")),
    ]
    with pytest.raises(BertologyError, match="has 3 columns"):
        read_tagged(path, columns={"words": 1, "tags": 4})


def test_tags_before_several_columns_are_not_the_words(write):
    path = write("a.txt", "".join(f"O the DT\nB-PER {noun} NN\n\n" for noun in NOUNS))
    with pytest.raises(BertologyError, match="--column words=NUMBER --column tags=1"):
        read_tagged(path)
    assert read_tagged(path, columns={"words": 2, "tags": 1})[0].labels("bio") == ("O", "B-PER")


def test_each_document_may_number_its_sentences_anew(write):
    rows = "a,0,Oslo,B-LOC\na,0,froze,O\nb,0,It,O\nb,0,rained,O\nb,1,Go,O\n"
    for name, columns in {"doc_id": None, "story": {"document": "story"}}.items():
        found = read_tagged(write("a.csv", f"{name},sentence_id,word,tag\n{rows}"), columns=columns)
        assert [one.text for one in found] == ["Oslo froze", "It rained", "Go"]


def test_sentences_without_spaces_are_not_the_words_of_one(write):
    pairs = [(f"那个{noun}已经走了", f"那个{noun}走了已经") for noun in "猫狗鸟人马牛"]
    path = write("a.txt", "".join(f"True\t{good}\nFalse\t{bad}\n\n" for good, bad in pairs))
    assert read_texts(path) == [text for pair in pairs for text in pair]


def test_a_digit_after_the_full_stop_is_a_label(write):
    path = write("a.txt", "".join(f"{text} . {at % 2}\n" for at, text in enumerate(TEXTS)))
    with pytest.raises(BertologyError, match="--column text=NAME"):
        read_texts(path)
    assert read_examples(path, columns={"text": 1, "label": 2})[1].text == f"{TEXTS[1]} ."


def test_a_layout_is_known_in_any_spelling_of_its_header(write):
    found = read_examples(write("a.csv", "Question,Passage,Label\nWho?,Ann left.,1\n"))[0]
    assert (found.text, found.pair) == ("Who?", "Ann left.")
    assert read_minimal_pairs(write("b.csv", "Sent More,Sent Less\nHe left.,She left.\n"))[0].good == "He left."


@pytest.mark.parametrize(
    ("row", "context"),
    [
        ({"context": "Ann left.", "question": "Why?", "answerA": "a", "answerB": "b", "label": "2"}, "Ann left. Why?"),
        ({"context": "Ann left.", "question": "Why?", "answer0": "a", "answer1": "b", "label": 1}, "Ann left. Why?"),
        ({"article": "Ann left.", "question": "Why?", "options": ["a", "b"], "label": "B"}, "Ann left. Why?"),
        ({"goal": "Why?", "sol1": "a", "sol2": "b", "label": 1}, "Why?"),
        ({"sentence": "So _ left.", "option1": "a", "option2": "b", "answer": "2"}, "So _ left."),
    ],
    ids=["Social IQa", "Cosmos QA", "RACE", "PIQA", "WinoGrande"],
)
def test_choices_are_read_with_their_passage_and_question(row, context):
    found = read_choices([row])[0]
    assert (found.context, found.choices, found.label) == (context, ("a", "b"), 1)


def test_a_question_may_open_each_choice_in_place_of_ending_the_passage():
    row = {"context": "Ann left.", "question": "Why?", "choice1": "a", "choice2": "b"}
    found = read_choices([row], columns={"opening": "question"})[0]
    assert (found.context, found.choices) == ("Ann left.", ("Why? a", "Why? b"))


def test_the_text_of_a_choice_is_no_blank_and_no_kind_of_question():
    assert read_texts([{"premise": "Ann left.", "choice1": "a", "choice2": "b", "question": "cause"}]) == ["Ann left."]
    with pytest.raises(BertologyError, match="each sentence has a blank"):
        read_texts([{"sentence": "So _ left.", "option1": "a", "option2": "b"}])
    assert read_texts([{"sentence": "Ann left.", "option1": "a", "option2": "b"}]) == ["Ann left."]


def test_the_target_of_a_stance_is_not_its_label():
    found = read_examples([{"Target": "Atheism", "Tweet": "Amen.", "Stance": "AGAINST"}])[0]
    assert (found.text, found.label, found.extra) == ("Amen.", "AGAINST", {"Target": "Atheism"})


def test_several_labels_are_no_fraction_and_no_class_with_a_space():
    rows = [{"text": "a", "labels": cell} for cell in ("2", "27", "2,27")]
    assert read_examples(rows)[2].label == ("2", "27")
    assert labels("joy", "fear", "joy fear", name="labels")[2] == ("joy", "fear")
    assert labels("good", "very good", name="labels") == ["good", "very good"]


def test_the_hubs_treebanks_have_no_contraction_beside_its_words():
    row = {"tokens": ["Don't", "Do", "n't"], "upos": ["_", "AUX", "PART"], "head": ["None", "0", "1"]}
    found = read_tagged([row])[0]
    assert (found.words, found.labels("upos"), found.heads) == (("Do", "n't"), ("AUX", "PART"), (0, 1))


def test_a_context_that_is_not_scored_is_named(notices):
    read_minimal_pairs([{"prefix": "The cat", "good": "The cat is here", "bad": "The cat are here"}])
    assert not notices
    read_minimal_pairs([{"prefix": "The cat", "good": "is here", "bad": "are here"}])
    assert "scored without 'prefix'" in notices[0]


def test_parts_in_one_table_are_not_read_together_in_silence(notices):
    read_examples([{"text": "a", "label": 1, "split": part} for part in ("train", "test")])
    assert notices == ["The list: the test and train rows of the column 'split' were read together."]


@pytest.mark.parametrize("name", ["data/missing", "my sentences.txt"])
def test_the_name_of_a_missing_file_is_not_a_sentence_in_silence(name, notices):
    assert read_texts(Data(name, strings="alone too")) == [name]
    assert "was read as a sentence" in notices[0]


def test_a_column_that_may_say_which_choice_is_right_is_named(notices):
    row = {"question": "Who?", "choices": ["Ann", "Bob"], "answer": 1}
    assert read_choices([row], columns={"label": "answer"})[0].label == 1 and not notices
    assert read_choices([row])[0].label is None and "--column label=NAME" in notices[0]


def test_a_folder_is_shown_though_its_test_part_has_no_labels(write):
    write("CoLA/dev.tsv", "gj04\t1\t\tA cat sat.\ngj04\t0\t*\tSat cat a.\n")
    folder = write("CoLA/test.tsv", "index\tsentence\n0\tIt sat.\n").parent
    assert [one.label for one in read_any(Data.of(folder))] == ["1", "0", None]


def test_phrases_of_two_words_are_not_cut_in_silence(write, notices):
    for line in ("the {}", "{} sleeps."):
        phrases = list(map(line.format, NOUNS))
        assert read_texts(write("a.txt", "\n".join([*phrases[:3], "", *phrases[3:]]))) == phrases and not notices
    phrases = [f"{noun}s sleep" for noun in NOUNS]
    path = write("a.txt", "\n".join([*phrases[:3], "", *phrases[3:]]))
    assert read_texts(path) != phrases and "--column text=0" in notices[0]
    assert read_texts(path, columns={"text": 0}) == phrases


@pytest.mark.parametrize("nothing", [None, float("nan"), ""])
def test_nothing_among_lists_of_labels_may_be_no_label(notices, nothing):
    rows = [{"text": text, "labels": cell} for text, cell in zip(TEXTS, (["joy", "fear"], [], nothing), strict=False)]
    assert [one.label for one in read_examples(rows)] == [("joy", "fear"), (), ()]
    assert "1 of 3 rows have nothing in place of a list, the first at list item 2. No class" in notices.pop()
    assert [one.text for one in read_examples(rows, unlabelled="")] == TEXTS[:2]
    assert "They were left out" in notices.pop()


def test_a_frame_saved_as_json_by_columns_is_its_rows(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "label": [*"ababab"]}).iloc[[4, 0, 3]]
    frame.to_json(tmp_path / "a.json")
    assert [[one.text, one.label] for one in read_examples(tmp_path / "a.json")] == frame.values.tolist()


@pytest.mark.parametrize(
    ("ids", "words"), [([3, 1, 2, 1, 0], ["the cat sat", "we ran"]), ([930, 17, 52, 40, 8], ["sat the cat", "ran we"])]
)
def test_words_are_ordered_by_their_places_and_not_by_a_vocabulary(notices, ids, words):
    tags = {"sat": "VERB", "the": "DET", "cat": "NOUN", "ran": "VERB", "we": "PRON"}
    frame = pd.DataFrame({"sentence_id": [1, 1, 1, 2, 2], "token_id": ids, "word": [*tags], "upos": [*tags.values()]})
    sentences = read_tagged(frame)
    assert [" ".join(one.words) for one in sentences] == words
    assert all(one.labels("upos") == tuple(map(tags.get, one.words)) for one in sentences)
    assert any("in the order of 'token_id'" in notice for notice in notices) == (ids[0] == 3)
