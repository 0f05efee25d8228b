import subprocess
import sys

import pytest

# In a process of its own, since the peak of resident memory never falls.
SCRIPT = """
import sys, warnings
from dataclasses import replace
from bertology.model.bert import Bert
from bertology.workbench import Workbench
from bertology.workbench.analyses.attribution import attribute, methods

def peak():  # not getrusage, which starts from the parent's peak
    return open("/proc/self/status").read().split("VmHWM:")[1].split()[0]

warnings.simplefilter("ignore")
small = Workbench.load(sys.argv[1], device="cpu")
config = replace(small.config, layers=2, heads=2, hidden=64, intermediate=256, max_length=512)
wb = Workbench(replace(small.checkpoint, model=Bert(config).eval().requires_grad_(False)))
attribute(wb, "the [MASK]", steps=2)
print(peak())
for steps, budget in ((50, None), (200, None), (50, 50 * 512)):
    if budget:
        sys.modules["bertology.workbench.analyses.attribution.paths"].GRADIENT_BUDGET = budget
    assert len(attribute(wb, "[MASK]" + " cat" * 509, steps=steps).tokens) == 512
    print(peak())
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_does_not_grow_with_steps(tiny_folder):
    run = subprocess.run([sys.executable, "-c", SCRIPT, tiny_folder()], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    before, at_50, at_200, in_one_batch = map(int, run.stdout.split())
    assert before < at_50 and at_200 <= 1.02 * at_50
    # The control: holding even 50 steps at once does show in this measure.
    assert in_one_batch > 1.2 * at_50
