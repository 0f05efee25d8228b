"""What a folder says of its tokenizer, against transformers on the same folder, before and after saving."""

import inspect
import json
import re

import pytest
import transformers

from bertology.model import BertologyError
from bertology.model.errors import collect_notices
from bertology.model.keys import TOKENIZER_KEYS
from bertology.model.text.fitting import truncate
from bertology.model.text.vocabulary import load_tokenizer, save_tokenizer
from bertology.workbench import Workbench
from support.models import FAMILIES, MAX_LENGTH

pytestmark = pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")

IDLE = " ".join(TOKENIZER_KEYS.idle.values()).split()
TEXTS = [
    ("The Cat sat, on the mat.",),
    ("the [E1] cat [e1] Kitten kitten kittens  <x>  a", "Café 特性 dog [E1]"),
    ("the cat sat on the mat " * 4, "a dog saw a cat"),
    ("a dog", "the keys are on the table near the door " * 3),
    ("",),
]
ROOMY = {"vocab_size": 1000}  # only the tokenizer is loaded


def kitten(number, **flags):
    usual = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": True, "special": False}
    return {str(number): {"content": "Kitten", **usual, **flags}}


def ours(folder):
    tokenizer, found = load_tokenizer(folder), []
    for texts in TEXTS:
        for text in (whole := tokenizer.encode(*texts), truncate(whole, 14)):
            batch = tokenizer.batch([text])
            found.append((batch.ids[0].tolist(), batch.segments[0].tolist()))
    return found


def theirs(folder):
    tokenizer, found = transformers.AutoTokenizer.from_pretrained(folder), []
    for texts in TEXTS:
        for inputs in (tokenizer(*texts), tokenizer(*texts, truncation=True, max_length=14)):
            found.append((inputs.input_ids, inputs.get("token_type_ids", [0] * len(inputs.input_ids))))
    return found


def assert_same_ids(folder):
    """Here and in transformers, before and after saving. Returns the ids."""
    expected = theirs(folder)
    assert ours(folder) == expected
    (saved := folder / "saved").mkdir()
    (saved / "config.json").write_bytes((folder / "config.json").read_bytes())
    save_tokenizer(load_tokenizer(folder), saved, MAX_LENGTH)
    assert ours(saved) == expected == theirs(saved)
    return expected


def older(folder):
    """With the vocabulary in the files that came before tokenizer.json."""
    model = json.loads((folder / "tokenizer.json").read_text("utf-8"))["model"]
    if "merges" in model:
        (folder / "vocab.json").write_text(json.dumps(model["vocab"]))
        (folder / "merges.txt").write_text(
            "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in model["merges"]), "utf-8"
        )
    else:
        (folder / "vocab.txt").write_text("".join(f"{piece}\n" for piece in model["vocab"]), "utf-8")
    (folder / "tokenizer.json").unlink()
    return folder


@pytest.mark.parametrize("family", FAMILIES)
def test_every_key_that_transformers_reads_is_in_one_list(tiny_folder, family):
    kind = type(transformers.AutoTokenizer.from_pretrained(tiny_folder(family)))
    read = {*kind.SPECIAL_TOKENS_ATTRIBUTES, *kind.vocab_files_names}
    for base in kind.__mro__:
        if base.__module__.startswith("transformers.") and "__init__" in vars(base):
            read |= set(inspect.signature(base.__init__).parameters) - {"self", "args", "kwargs"}
            read |= set(re.findall(r'kwargs\.(?:pop|get)\(\s*"(\w+)"', inspect.getsource(base.__init__)))
    objects = {"post_processor", "tokenizer_object", "tokenizer_padding", "tokenizer_truncation", "tokenizer"}
    listed = [*TOKENIZER_KEYS.obeyed.split(), *IDLE, *TOKENIZER_KEYS.refused]
    assert len(read) > 30 and len(listed) == len(set(listed))
    # unk_id is for a vocabulary among the settings, which is refused.
    assert {key for key in read - {*listed, *objects, "unk_id"} if not key.startswith("_")} == set()


OBEYED = [
    ("bert", {"do_lower_case": False}),
    ("bert", {"strip_accents": False}),
    ("bert", {"tokenize_chinese_chars": False}),
    ("bert", {"tokenizer_class": "DistilBertTokenizerFast"}),
    ("bert", {"model_input_names": ["input_ids", "attention_mask"]}),
    ("bert", {"truncation_side": "left"}),
    ("bert", {"cls_token": "key", "sep_token": "hall", "unk_token": "old", "pad_token": "mat", "mask_token": "a"}),
    ("bert", {"bos_token": "[E1]", "eos_token": "<x>"}),
    ("bert", {"additional_special_tokens": ["[E1]", "<x>"]}),
    ("bert", {"extra_special_tokens": ["[E1]"]}),
    ("bert", {"extra_special_tokens": {"entity_token": "[E1]"}}),
    ("bert", {"model_specific_special_tokens": {"entity_token": "[E1]"}}),
    ("bert", {"entity_token": "[E1]"}),
    ("bert", {"added_tokens_decoder": {}}),
    ("roberta", {"add_prefix_space": True}),
    ("roberta", {"truncation_side": "left"}),
    ("roberta", {"additional_special_tokens": [{"content": "<x>", "lstrip": True, "__type": "AddedToken"}]}),
    ("xlm-roberta", {"add_prefix_space": False}),
]


def test_each_obeyed_key_has_a_case():
    assert {key for _, changes in OBEYED for key in changes} >= set(TOKENIZER_KEYS.obeyed.split())


@pytest.mark.parametrize(
    ("family", "changes", "layout"),
    [
        (*case, layout)
        for case in OBEYED
        for layout in ("json", "older")
        if case[0] != "xlm-roberta" or layout == "json"
    ],
)
def test_a_setting_is_obeyed(edited, tiny, tiny_folder, family, changes, layout):
    if "added_tokens_decoder" in changes:
        changes = {"added_tokens_decoder": kitten(tiny(family).tokenizer.vocab_size)}
    folder = edited(family, config=ROOMY, tokenizer_config=changes)
    assert assert_same_ids(older(folder) if layout == "older" else folder) != ours(tiny_folder(family))


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_idle_and_unknown_keys_change_nothing_and_survive(edited, tiny_folder, family):
    changes = dict.fromkeys(IDLE, True) | {"do_basic_tokenize": False, "never_split": ["mat."], "trim_offsets": False}
    changes |= {
        "model_max_length": 40,
        "max_len": 40,
        "padding_side": "left",
        "errors": "strict",
        "backend": "tokenizers",
    }
    changes |= {"chat_template": "", "chat_control_tokens": [], "response_template": None, "files_loaded": []}
    changes |= dict.fromkeys(["vocab_file", "merges_file", "tokenizer_file", "name_or_path", "lab"], "elsewhere")
    folder = edited(family, tokenizer_config=changes)
    assert assert_same_ids(folder) == ours(tiny_folder(family))
    assert json.loads((folder / "saved/tokenizer_config.json").read_text()).items() >= changes.items()


@pytest.mark.parametrize("key", TOKENIZER_KEYS.refused)
def test_a_refused_key_is_named(edited, key):
    with pytest.raises(BertologyError, match=f"has {key} = 'something'"):
        load_tokenizer(edited(tokenizer_config={key: "something"}))


@pytest.mark.parametrize("layout", [older, lambda folder: folder])
@pytest.mark.parametrize("name", ["BertJapaneseTokenizer", "BertweetTokenizer", "KoBertTokenizer"])
def test_another_tokenizer_named_only_in_config_json_is_refused(edited, layout, name):
    folder = edited(config={"tokenizer_class": name}, tokenizer_config={"tokenizer_class": ...})
    with pytest.raises(BertologyError, match=f"tokenizer_class = '{name}'"):
        Workbench.load(layout(folder))


def test_a_known_tokenizer_named_only_in_config_json_is_used_and_saved(edited, tiny, tmp_path):
    name = "DistilBertTokenizer"
    folder = edited(config={"tokenizer_class": name}, tokenizer_config={"tokenizer_class": ...})
    assert not any(any(segments) for _, segments in assert_same_ids(folder))
    wb = Workbench.load(folder)
    assert json.loads((wb.save(tmp_path / "saved") / "config.json").read_text())["tokenizer_class"] == name
    # Or cached activations of a pair would be shared.
    assert wb.tokenizer.fingerprint != tiny().tokenizer.fingerprint


def test_a_generic_class_takes_tokenizer_json_as_it_is(edited):
    folder = edited(tokenizer_config={"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": False})
    with collect_notices() as notices:
        assert_same_ids(folder)
    assert len(notices) == 2 and "gets no segment ids" in notices[0]  # for the folder and for its saved copy


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_missing_template_is_the_classs_own_or_is_refused(edited, family):
    assert_same_ids(edited(family, tokenizer={"post_processor": None}))
    generic = {"tokenizer_class": "PreTrainedTokenizerFast"}
    with pytest.raises(BertologyError, match="joins two masks as"):
        load_tokenizer(edited(family, tokenizer={"post_processor": None}, tokenizer_config=generic))


def test_a_split_that_transformers_would_not_follow_gets_a_notice(edited, tiny_folder):
    with collect_notices() as notices:
        for family in FAMILIES:
            load_tokenizer(tiny_folder(family))
        assert not notices
        load_tokenizer(edited(tokenizer={"pre_tokenizer": {"type": "WhitespaceSplit"}}))
    assert "(naive)" in notices[0] and "( naive )" in notices[0]


def test_of_tokenizer_jsons_own_cutting_and_padding_only_the_side_counts(edited):
    cutting = {"direction": "Left", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    padding = {"strategy": {"Fixed": 30}, "direction": "Left", "pad_to_multiple_of": None}
    padding |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}
    assert_same_ids(folder := edited(tokenizer={"truncation": cutting, "padding": padding}))
    trace = Workbench.load(folder).run("the " * 60 + "cat")
    assert trace.words[-2] == "cat" and "from its start" in trace.notices[0]


@pytest.mark.parametrize("family", ["bert", "roberta"])
@pytest.mark.parametrize("flags", [{"normalized": False}, {"single_word": True}, {"lstrip": True, "rstrip": True}])
def test_an_added_tokens_flags_are_obeyed(edited, tiny, family, flags):
    added = {"added_tokens_decoder": kitten(tiny(family).tokenizer.vocab_size, **flags)}
    assert_same_ids(older(edited(family, config=ROOMY, tokenizer_config=added)))


@pytest.mark.parametrize("family", ["bert", "roberta"])
@pytest.mark.parametrize("layout", [older, lambda folder: folder])
@pytest.mark.parametrize("where", ["tokenizer_config", "special_tokens_map"])
@pytest.mark.parametrize("numbered", [True, False])
def test_added_tokens_in_their_own_files(edited, tiny, family, layout, where, numbered):
    size = tiny(family).tokenizer.vocab_size
    files = {"added_tokens": {"[E1]": size + 1, "Kitten": size} if numbered else {}}
    files[where] = {"additional_special_tokens": ["[E1]", "<x>"]}
    ids = assert_same_ids(layout(edited(family, config=ROOMY, **files)))[2][0]
    assert {size, size + 1} <= set(ids)


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_tokens_that_transformers_added(edited, family):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder := edited(family, config=ROOMY))
    tokenizer.add_tokens([transformers.AddedToken("Kitten", normalized=False)])
    tokenizer.add_special_tokens({"additional_special_tokens": ["[E1]"]})
    tokenizer.save_pretrained(folder)
    assert len(tokenizer) - 1 in assert_same_ids(folder)[2][0]


def test_a_mask_described_in_special_tokens_map_takes_its_space(edited, tiny):
    mask = {"content": "<mask>", "single_word": False, "lstrip": True, "rstrip": False, "normalized": False}
    assert_same_ids(folder := older(edited("roberta", special_tokens_map={"mask_token": mask})))
    expected = tiny("roberta").encode("the <mask> sat").ids
    for each in (folder, folder / "saved"):
        assert load_tokenizer(each).encode("the <mask> sat").ids == expected
        assert tuple(transformers.AutoTokenizer.from_pretrained(each)("the <mask> sat").input_ids) == expected


def test_vocab_json_and_merges_alone_load(edited, tiny):
    (older(folder := edited("roberta")) / "tokenizer_config.json").unlink()
    assert_same_ids(folder)
    text = "The cat [MASK] here."
    assert Workbench.load(folder, device="cpu").run(text).logits.equal(tiny("roberta").run(text).logits)


def test_a_named_token_with_no_embedding_does_not_stop_the_loading(edited, tiny):
    wb = Workbench.load(edited(tokenizer_config={"bos_token": "<s>"}))
    assert wb.tokenizer.fingerprint == tiny().tokenizer.fingerprint


def test_an_added_space_leaves_the_words_whole(edited):
    wb = Workbench.load(edited("roberta", tokenizer_config={"add_prefix_space": True}))
    text = wb.encode("the cat [MASK], sat", "dogs saw")
    assert [word for word in text.words if word[0] != "<"] == ["the", "cat", "[MASK]", ",", "sat", "dogs", "saw"]
    assert (text.tokens[1], text.offsets[1]) == ("the", (0, 3))
    assert wb.encode(["a", "cat"]).ids == wb.encode("a cat").ids


@pytest.mark.parametrize(
    "changes", [{"do_lower_case": "yes"}, {"added_tokens_decoder": [1]}, {"truncation_side": "up"}]
)
def test_settings_of_the_wrong_kind_are_refused(edited, changes):
    with pytest.raises(BertologyError, match=r"damaged|truncation_side"):
        load_tokenizer(edited(tokenizer_config=changes))
