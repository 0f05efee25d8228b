import itertools

import numpy as np
import pytest

from bertology.probes.geometry import linear_cka, measure_cosines, project, shared_words


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def kernel_hsic(x, y, debiased):
    """From the definitions, with whole kernels."""
    n, k, m = len(x), x @ x.T, y @ y.T
    if not debiased:
        centre = np.eye(n) - 1 / n
        return np.trace(k @ centre @ m @ centre)
    k, m = k - np.diag(k.diagonal()), m - np.diag(m.diagonal())
    return np.trace(k @ m) + k.sum() * m.sum() / (n - 1) / (n - 2) - 2 * (k @ m).sum() / (n - 2)


@pytest.mark.parametrize("debiased", [True, False])
def test_cka_matches_its_definition(debiased):
    x = normal(0, 40, 6) + 3
    y = np.tanh(x - 3) @ normal(1, 6, 9) + normal(2, 40, 9)
    expected = kernel_hsic(x, y, debiased) / np.sqrt(kernel_hsic(x, x, debiased) * kernel_hsic(y, y, debiased))
    assert linear_cka([x], [y, x], debiased=debiased) == pytest.approx(np.array([[expected, 1]]), abs=1e-5)
    assert linear_cka([x, y], debiased=debiased) == pytest.approx(np.array([[1, expected], [expected, 1]]), abs=1e-5)


def test_cka_finds_a_rotated_copy_and_nothing_in_noise():
    x, noise = normal(0, 200, 128), normal(1, 200, 128)
    rotated = 7 * x @ np.linalg.qr(normal(2, 128, 128)).Q + 100
    assert linear_cka([x], [rotated, noise])[0] == pytest.approx([1, 0], abs=0.02)
    assert linear_cka([x], [noise], debiased=False).item() > 0.3  # why the plain estimator is not the default


def test_cka_of_a_constant_is_undefined():
    assert np.isnan(linear_cka([normal(0, 20, 4)], [np.full((20, 4), 0.1)])).all()


def test_cosines_match_a_loop_over_pairs():
    random = np.random.default_rng(0)
    vectors, types, sentences = normal(0, 40, 5) + 0.5, random.integers(3, size=40), random.integers(6, size=40)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = [(a, b) for a, b in itertools.combinations(range(40), 2) if sentences[a] != sentences[b]]
    found = measure_cosines(vectors, types, sentences)
    assert found.anisotropy == pytest.approx(np.mean([units[a] @ units[b] for a, b in pairs]))
    for word in range(3):
        expected = np.mean([units[a] @ units[b] for a, b in pairs if types[a] == types[b] == word])
        assert found.self_similarity[word] == pytest.approx(expected)
        assert found.contexts[word] == len(set(sentences[types == word]))


def test_cosines_find_a_planted_cone_and_nothing_in_noise():
    types, sentences, noise = np.arange(1000) % 100, np.arange(1000) // 10, normal(0, 1000, 256)
    null = measure_cosines(noise, types, sentences)
    assert (null.anisotropy, null.self_similarity.mean()) == pytest.approx((0, 0), abs=0.01)
    # A third of each vector's squared norm is common to all, and a third to its type.
    cone = measure_cosines(noise + 1 + normal(1, 100, 256)[types], types, sentences)
    assert (cone.anisotropy, cone.self_similarity.mean()) == pytest.approx((1 / 3, 2 / 3), abs=0.02)


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_projection_parts_planted_senses_and_not_noise(method):
    sense = np.arange(60) % 2

    def neighbours_agree(vectors):
        points, _ = project(vectors, method=method)
        distances = np.linalg.norm(points[:, None] - points, axis=-1) + np.diag(np.full(60, np.inf))
        return (sense[distances.argmin(1)] == sense).mean()

    assert neighbours_agree(normal(0, 60, 16) + 4 * sense[:, None]) == 1
    assert neighbours_agree(normal(0, 60, 16)) < 0.7


@pytest.mark.parametrize("family", ["roberta", "xlm-roberta"])
def test_words_are_joined_where_tokenizers_split_differently(tiny, family):
    text = "The cat's  keys... don't sleep"
    passages = shared_words([tiny(name).tokenizer.encode(text) for name in ("bert", family)])
    ours, theirs = (
        [text[one.alignment.offsets[start][0] : one.alignment.offsets[end - 1][1]] for start, end in one.spans]
        for one in passages
    )
    assert ours == theirs
    assert "".join(ours) == text.replace(" ", "")
    assert family != "roberta" or ours == ["The", "cat", "'s", "keys", "...", "don", "'t", "sleep"]
