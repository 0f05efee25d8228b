import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from bertology.model.errors import BertologyError
from bertology.probes.erasure import fit_leace, mask_words, random_eraser


@pytest.fixture(scope="module")
def planted():
    """Two independent properties in correlated features that lie on a hyperplane, as after a LayerNorm."""
    random = np.random.default_rng(0)
    erased, kept = random.choice(list("abc"), 3000, p=[0.5, 0.3, 0.2]), random.integers(2, size=3000)
    vectors = random.normal(size=(3000, 32))
    vectors[:, :3] += 5 * (erased[:, None] == np.array(list("abc")))
    vectors[:, 3] += 6 * kept
    vectors = vectors @ random.normal(size=(32, 32))
    return (vectors - vectors.mean(1, keepdims=True) + 2).astype(np.float32), erased, kept


def accuracy(vectors, labels):
    return LogisticRegression(max_iter=500).fit(vectors / vectors.std(), labels).score(vectors / vectors.std(), labels)


def test_the_property_goes_and_another_stays(planted):
    vectors, erased, kept = planted
    eraser = fit_leace(vectors, erased)
    assert eraser.rank == 2
    assert accuracy(vectors, erased) > 0.98
    assert accuracy(eraser.apply(vectors), erased) == (erased == "a").mean()
    assert accuracy(eraser.apply(vectors), kept) > 0.98


def test_a_random_erasure_of_the_same_rank_leaves_the_property(planted):
    vectors, erased, _ = planted
    left = random_eraser(fit_leace(vectors, erased)).apply(vectors)
    assert np.linalg.matrix_rank(left - vectors, tol=1e-2) == 2
    assert accuracy(left, erased) > 0.98


def test_a_rare_class_is_erased_too():
    vectors = np.random.default_rng(0).normal(size=(100_000, 4)).astype(np.float32)
    labels = np.arange(100_000) % 2
    labels[:3], vectors[:3, 0] = 2, 1
    left = fit_leace(vectors, labels).apply(vectors)
    assert left[:3].mean(0) == pytest.approx(left.mean(0), abs=1e-4)


def test_a_number_costs_one_direction(planted):
    vectors, _, _ = planted
    numbers = 1e-4 * vectors[:, 0].astype(np.float64)
    eraser = fit_leace(vectors, numbers)
    left = eraser.apply(vectors).astype(np.float64).round(3)
    assert eraser.rank == 1
    assert LinearRegression().fit(left, numbers).score(left, numbers) < 0.01


@pytest.mark.parametrize(("labels", "message"), [(np.zeros(50, int), "same label"), (np.arange(50), "leave nothing")])
def test_impossible_erasures_are_refused(planted, labels, message):
    with pytest.raises(BertologyError, match=message):
        fit_leace(planted[0][:50], labels)


def test_each_word_is_masked_once_and_whole(tiny):
    tokenizer = tiny().tokenizer
    (sentence,) = tokenizer.encode_words([["the", "zebra", "sat", "on", "a", "mat", "near", "the", "xylophone"]])
    texts = mask_words([sentence], tokenizer.mask_id, limit=100)
    assert sorted(word for text in texts for word in text.words) == list(range(9))
    for text in texts:
        expected = [at for word in text.words for at in range(*sentence.text_word_spans[word])]
        assert text.passage.alignment.find(tokenizer.mask_id) == expected
