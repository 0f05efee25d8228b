"""A similarity or a user's function as the explained number, against Captum on the other libraries' models."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from captum.attr import IntegratedGradients

from bertology.model import BertologyError
from bertology.workbench import Workbench, ablate, compare, load_result, patch
from support.models import load_oracle
from support.sentences import library, write_encoder

TEXT, CORRUPTED, OTHER, FOIL = "the cat sat on the mat", "the dog sat on the mat", "a dog saw the keys", "we sleep"
MASKED = "the keys [MASK] here"
PROMPT = "who is there ? "
ROWS = pd.DataFrame(
    {
        "text": [TEXT, "the cat is here", "a cat"],
        "corrupted": [CORRUPTED, "the dog is here", "a dog"],
        "similar_to": [OTHER, FOIL, OTHER],
    }
)


@pytest.fixture(scope="module")
def folder(tiny_folder, tmp_path_factory):
    return write_encoder(
        tmp_path_factory.mktemp("encoder"),
        tiny_folder("bert", "encoder"),
        ("mean", "max"),
        dense=[{"out_features": 16}],
        normalise=False,
        include_prompt=False,
        prompts={"ask": PROMPT},
        default_prompt_name="ask",
    )


@pytest.fixture(scope="module")
def wb(folder):
    return Workbench.load(folder, device="cpu")


def cosine(model, text, vector):
    return float(F.cosine_similarity(model.encode(text, convert_to_tensor=True), vector, dim=0))


def integrated(forward, table, ids, kept, pad):
    baseline = torch.where(torch.isin(ids, torch.tensor(kept)), ids, pad)
    return IntegratedGradients(forward).attribute(table(ids), table(baseline), n_steps=64).sum(-1)[0].detach().numpy()


def entropy(outputs):
    shares = outputs.logits[outputs.tokens.index("[MASK]")].log_softmax(-1)
    return -(shares.exp() * shares).sum()


@pytest.mark.filterwarnings("ignore:With 64 steps")
def test_integrated_gradients_of_a_similarity_are_captums(wb, folder):
    model = library(folder)
    other, foil = model.encode([OTHER, FOIL], convert_to_tensor=True).clone()
    features, bert = model.preprocess([TEXT], prompt=PROMPT), model[0].auto_model

    def forward(embeddings):
        states = {"token_embeddings": bert(inputs_embeds=embeddings)[0], "prompt_length": features["prompt_length"]}
        vectors = model[2](model[1](states))["sentence_embedding"]
        return F.cosine_similarity(vectors, other[None]) - F.cosine_similarity(vectors, foil[None])

    expected = integrated(forward, bert.get_input_embeddings(), features["input_ids"], [2, 3], 0)
    found = wb.attribute(TEXT, similar_to=OTHER, foil=FOIL, steps=64)
    np.testing.assert_allclose(found.scores, expected, atol=1e-3 * abs(expected).max())
    assert found.output == pytest.approx(cosine(model, TEXT, other) - cosine(model, TEXT, foil), abs=1e-6)
    assert found.explained == f"cosine({OTHER}) - cosine({FOIL})"


@pytest.mark.filterwarnings("ignore:The clean and corrupted outputs differ")
def test_a_similarity_is_complete_and_patching_everything_recovers_it(wb):
    clean, corrupted = wb.similarity(TEXT, OTHER), wb.similarity(CORRUPTED, OTHER)
    flow = wb.conductance(TEXT, similar_to=OTHER)
    np.testing.assert_allclose(flow.layers.sum(1), clean - flow.baseline_output, rtol=0.02)
    test = wb.faithfulness(TEXT, similar_to=OTHER, methods="occlusion")
    np.testing.assert_allclose(test.deleted[0, 0, [0, -1]], [clean, flow.baseline_output], atol=1e-6)
    found = wb.patch_activations(TEXT, CORRUPTED, similar_to=OTHER)
    assert (found.clean_output, found.corrupted_output) == pytest.approx((clean, corrupted), abs=1e-6)
    assert found.recovered[0, found.columns.index("cat / dog")] == pytest.approx(1, abs=1e-3)
    whole = wb.intervene(CORRUPTED, patch(wb.run(PROMPT + TEXT), "layer.2.out"), similar_to=OTHER)
    assert (whole.intact, whole.intervened) == pytest.approx((corrupted, clean), abs=1e-6)


def test_an_ablation_leaves_the_other_text_alone(wb, folder, tmp_path):
    model = library(folder)
    other = model.encode(OTHER, convert_to_tensor=True)
    model[0].auto_model.encoder.layer[1].attention.output.dense.weight.data[:, 16:24] = 0
    expected = cosine(model, TEXT, other)
    assert abs(expected - wb.similarity(TEXT, OTHER, hooks=ablate("2-3"))) > 1e-4
    found, sweep = wb.intervene(TEXT, ablate("2-3"), similar_to=OTHER), wb.ablate_heads(TEXT, similar_to=OTHER)
    assert (found.intervened, sweep.output + sweep.effects[1, 2]) == pytest.approx((expected, expected), abs=1e-6)
    assert wb.attribute(TEXT, similar_to=OTHER, method="saliency", hooks=ablate("2-3")).output == pytest.approx(
        expected
    )
    found.save(tmp_path / "effect.json")
    assert load_result(tmp_path / "effect.json").provenance["sentence_pooling"].startswith("mean + max, dense 64 to 16")


@pytest.mark.filterwarnings("ignore:The clean and corrupted outputs differ")
def test_a_column_gives_each_rows_own_number(wb, folder, cli, tmp_path):
    alone = [wb.intervene(row.text, ablate("1-1"), similar_to=row.similar_to) for row in ROWS.itertuples()]
    effects, table = [one.effect for one in alone], ROWS.assign(target=[4.5, 1.0, 2.0])
    np.testing.assert_allclose(wb.intervene(data=table, hooks=ablate("1-1")).items["effect"], effects, atol=1e-6)
    np.testing.assert_allclose(wb.ablate_heads(data=table).item_effects[:, 0, 0], effects, atol=1e-6)
    patched = wb.patch_activations(data=table).examples
    np.testing.assert_allclose(patched["clean_output"], [one.intact for one in alone], atol=1e-6)

    ROWS.rename(columns={"text": "sentence1", "similar_to": "sentence2"}).to_csv(
        file := tmp_path / "a.csv", index=False
    )
    columns = ("--column", "text=sentence1", "--column", "similar_to=sentence2")
    for given, expected in (
        (("--data", file, *columns), np.mean(effects)),
        ((TEXT, "--similar-to", OTHER), effects[0]),
    ):
        done = cli("intervene", folder, *given, "--heads", "1-1", "--format", "csv")
        assert pd.read_csv(io.StringIO(done.out))["effect"][0] == pytest.approx(expected, abs=1e-6)


def test_a_templates_parts_are_found_behind_the_prompt(wb):
    rows = [{"noun": "cat", "similar_to": OTHER}, {"noun": "cat", "similar_to": FOIL}]
    found = wb.attribute(data=rows, template="the {noun} sat", method="occlusion")
    assert list(found.tokens.query("part == 'noun'")["token"]) == ["cat", "cat"]
    assert not found.notices  # such as that the rows are copies


def test_integrated_gradients_of_a_function_are_captums(tiny, tiny_folder):
    model, tokenizer = load_oracle(tiny_folder("bert", "masked_word"))

    def forward(embeddings):
        return torch.distributions.Categorical(logits=model(inputs_embeds=embeddings).logits[:, 3]).entropy()

    ids = tokenizer(MASKED, return_tensors="pt").input_ids
    expected = integrated(forward, model.get_input_embeddings(), ids, [2, 3, 4], 0)
    found = tiny("bert", "masked_word").attribute(MASKED, target=entropy, steps=64)
    np.testing.assert_allclose(found.scores, expected, atol=1e-3 * abs(expected).max())
    assert found.explained == "entropy(outputs)" and found.provenance["target"].startswith("a user function (entropy)")


@pytest.mark.filterwarnings("ignore:The clean and corrupted outputs differ")
@pytest.mark.parametrize("head", ["pretraining", "sequence", "sentence"])
def test_a_function_gives_what_the_same_named_target_gives(tiny, wb, head):
    rows = pd.DataFrame(
        {"text": [MASKED, "a cat sat on the [MASK]"], "corrupted": ["a keys [MASK] here", "a dog sat on the [MASK]"]}
    )
    vector, word = wb.embed_sentences([OTHER])[0], tiny().encode("are").ids[1]
    named, function = {
        "pretraining": ({"target": "are"}, lambda out: out.logits[out.tokens.index("[MASK]"), word]),
        "sequence": ({"target": "yes"}, lambda out: out["sequence"][2]),
        "sentence": ({"similar_to": OTHER}, lambda out: F.cosine_similarity(out.sentence, vector, dim=0)),
    }[head]
    model = wb if head == "sentence" else tiny("bert", head)
    for read in (
        lambda **asked: model.attribute(**asked, method="gradient-x-input").scores["score"],
        lambda **asked: model.ablate_heads(**asked).item_effects,
        lambda **asked: model.intervene(**asked, hooks=ablate("1-1")).intervened,
        lambda **asked: model.patch_activations(**asked, by="head").item_effects,
        lambda **asked: model.patch_activations(**asked, by="head", method="gradient").item_effects,
    ):
        np.testing.assert_allclose(read(data=rows, target=function), read(data=rows.assign(**named)), atol=1e-5)


@pytest.mark.filterwarnings("ignore:Converting a tensor")
@pytest.mark.parametrize(
    "function",
    [
        lambda out: out.last_hidden[1, 0].item(),
        lambda out: out.last_hidden.numpy()[1, 0],
        lambda out: out.last_hidden[1, 0].detach() * torch.ones((), requires_grad=True),
    ],
)
def test_a_function_with_no_gradient_serves_only_where_none_is_needed(tiny, function):
    for call in (tiny().attribute, tiny().conductance):
        with pytest.raises(BertologyError, match="needs the gradient"):
            call(TEXT, target=function)
    with pytest.raises(BertologyError, match="needs the gradient"):
        tiny().patch_activations(TEXT, CORRUPTED, target=function, method="gradient")
    expected = float(tiny().run(TEXT).hidden[-1, 1, 0])
    assert tiny().attribute(TEXT, target=function, method="occlusion").output == pytest.approx(expected, abs=1e-5)


def test_a_study_never_reuses_the_cell_of_a_function(tiny_folder):
    def intact(scale):
        study = compare("intervene", MASKED, models=[tiny_folder()], target=lambda out: scale * entropy(out))
        return study.results[0].intact

    assert intact(2) == pytest.approx(2 * intact(1))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"similar_to": OTHER, "target": "cat"}, "takes no target"),
        ({"similar_to": OTHER, "pair": "cat"}, "takes no pair"),
        ({"similar_to": OTHER, "foil": OTHER.upper()}, "always 0"),
        ({"similar_to": " "}, "is empty"),
        ({"target": entropy, "foil": "cat"}, "takes no foil"),
        ({"target": lambda out: out.sentence}, r"one number for one input, and returned shape \(16,\)"),
        ({"target": lambda out: out.sentence[0] / 0}, "not finite"),
        ({"target": lambda out: out.sentence[0], "pair": "cat"}, "is a pair"),
        ({"target": lambda out: out.logits[0, 0]}, "no masked_word head"),
    ],
)
def test_mistakes(wb, asked, message):
    with pytest.raises(BertologyError, match=message):
        wb.attribute(TEXT, **asked)


def test_tables_that_do_not_go_with_it(tiny):
    with pytest.raises(BertologyError, match="Minimal pairs bring their own target"):
        tiny().ablate_heads(data=[{"good": TEXT, "bad": CORRUPTED}], target=entropy)
    with pytest.raises(BertologyError, match="need right answers"):
        tiny().head_importance(ROWS)
