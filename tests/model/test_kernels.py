import os
import platform
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F

from bertology.model import kernels
from bertology.model.dropout import dropout


@pytest.fixture
def choose(monkeypatch, request):
    def choose(kernel):
        monkeypatch.setenv("BERTOLOGY_KERNEL", kernel)
        kernels.kernel.cache_clear()

    request.addfinalizer(kernels.kernel.cache_clear)
    return choose


def test_packed_weights_give_the_same_product_and_end_with_their_job(choose):
    choose("onednn")
    x, weight = torch.randn(200, 128), torch.nn.Parameter(torch.randn(96, 128), requires_grad=False)
    for _ in range(2):
        with kernels.packing({}):
            torch.testing.assert_close(kernels.linear(x, weight), x @ weight.T, atol=1e-4, rtol=0)
        weight.data.neg_()
        torch.testing.assert_close(kernels.linear(x, weight), x @ weight.T, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kernel", ["onednn", "torch"])
@pytest.mark.parametrize("outputs", [96, 192])
def test_each_kernel_gives_the_product_and_its_gradients(choose, kernel, outputs):
    choose(kernel)
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((4, 50, 128), (outputs, 128), (outputs,))]

    def derivatives(linear, dtype):
        x, weight, bias = (part.to(dtype) for part in inputs)
        y = linear(x.transpose(0, 1), weight, bias)
        first = torch.autograd.grad((y / 10).tanh().sum(), inputs, create_graph=True)
        return [y.float(), *first, *torch.autograd.grad(first[0].square().sum(), inputs)]

    with torch.no_grad():
        torch.testing.assert_close(kernels.linear_gelu(*inputs), F.gelu(F.linear(*inputs)), atol=1e-4, rtol=1e-4)
    for ours, exact in zip(
        derivatives(kernels.linear, torch.float32), derivatives(F.linear, torch.float64), strict=True
    ):
        torch.testing.assert_close(ours, exact, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("kernel", kernels.KERNELS)
@pytest.mark.parametrize("rows", [(1, 1), (3, 7), (2, 128), (5, 103)])
@pytest.mark.parametrize("biased", [True, False])
def test_large_frozen_weights_give_the_product_for_few_rows_and_many(choose, kernel, rows, biased):
    choose(kernel)
    torch.manual_seed(0)
    x, weight = torch.randn(*rows, 256, requires_grad=True), torch.randn(1024, 256) / 16
    bias = torch.randn(1024) if biased else None
    exact = F.linear(x.double(), weight.double(), bias.double() if biased else None)
    ours = kernels.linear(x, weight, bias)
    assert ours.is_contiguous() and kernels.linear_gelu(x.detach(), weight, bias).is_contiguous()  # hooks use view()
    torch.testing.assert_close(ours, exact.float())
    torch.testing.assert_close(*(torch.autograd.grad(y.tanh().mean(), x) for y in (ours, exact)))
    torch.testing.assert_close(kernels.linear_gelu(x.detach(), weight, bias), F.gelu(exact).float())


@pytest.mark.parametrize("kernel", kernels.KERNELS)
def test_each_kernel_carries_a_forward_mode_gradient(choose, kernel):
    choose(kernel)
    x, tangent, weight = torch.randn(21, 256), torch.randn(21, 256), torch.randn(1024, 256) / 16
    functions = (lambda x: kernels.linear_gelu(x, weight, None), lambda x: F.gelu(x @ weight.T))
    torch.testing.assert_close(*(torch.func.jvp(function, (x,), (tangent,)) for function in functions))


@pytest.mark.parametrize(
    ("is_amd", "instructions", "kernel"),
    [(True, "AVX512", "onednn"), (True, "AVX2", "swapped"), (False, "AVX512", "torch"), (False, "AVX2", "torch")],
)
def test_the_kernel_follows_from_the_processor(choose, monkeypatch, is_amd, instructions, kernel):
    monkeypatch.setattr(kernels, "_is_amd", lambda: is_amd)
    monkeypatch.setattr(kernels, "_onednn_works", lambda: True)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    choose("")
    assert kernels.kernel() == kernel


def test_a_model_that_magnifies_rounding_leaves_torchs_kernel_only_when_asked(choose, monkeypatch):
    monkeypatch.setattr(kernels, "_is_amd", lambda: True)
    monkeypatch.setattr(kernels, "_onednn_works", lambda: True)
    monkeypatch.setattr(kernels, "_onednn", lambda *_: "oneDNN's product")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    x, weight = torch.randn(200, 128), torch.randn(96, 128)
    choose("")
    assert kernels.linear(x, weight) == "oneDNN's product"
    torch.testing.assert_close(kernels.careful_linear(x, weight, None), F.linear(x, weight), atol=0, rtol=0)
    choose("onednn")
    assert kernels.careful_linear(x, weight, None) == "oneDNN's product"


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.5, 0.97])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    x = torch.ones(999, 1001, requires_grad=True)
    torch.manual_seed(0)
    y = dropout(x, rate)
    gone, error = (y == 0).flatten().double(), 4 * (rate * (1 - rate) / x.numel()) ** 0.5
    assert gone.mean() == pytest.approx(rate, abs=error)
    assert y.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    for gap in (1, 2, 3):  # four neighbours come from one random number
        assert (gone[gap:] * gone[:-gap]).mean() == pytest.approx(rate**2, abs=2 * error)
    assert torch.autograd.grad(y.sum(), x)[0].equal(y)
    assert not dropout(x, rate).equal(y)
    torch.manual_seed(0)
    assert dropout(x, rate).equal(y)


_FAULTS = """
import resource, numpy
from bertology.model.allocator import keep_freed_memory
numpy._core.multiarray._set_madvise_hugepage(False)
keep_freed_memory()
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    [numpy.ones(2**21) for _ in range(8)]
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is set up")
@pytest.mark.parametrize("own", ["", "131072"])
def test_a_second_batch_reuses_the_pages_of_the_first_unless_the_user_has_set_up_the_allocator(own):
    environment = {**os.environ, "MALLOC_TRIM_THRESHOLD_": own} if own else None
    printed = subprocess.check_output([sys.executable, "-c", _FAULTS], env=environment, text=True)
    first, second = map(int, printed.split())
    assert (second < first / 10) == (not own)
