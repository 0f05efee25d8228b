import re
import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest

from bertology.model import BertologyError
from bertology.model.validation import Count, Must, Positive, Switch, validated


@dataclass
class Options:
    steps: Count | None
    rate: Positive
    cased: Switch
    lengths: Annotated[tuple[Count, ...], Must("whole numbers above 0")]


def test_values_take_the_type_of_their_key():
    found = validated(Options, {"steps": 15e6, "rate": 1, "cased": np.bool_(True), "lengths": [8.0, np.int64(16)]})
    assert repr(found) == "{'steps': 15000000, 'rate': 1.0, 'cased': True, 'lengths': (8, 16)}"
    assert validated(Options, {"steps": None, "lengths": 8}) == {"steps": None, "lengths": (8,)}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"steps": "5"}, "steps must be a whole number above 0, not '5'."),
        ({"rate": True}, "rate must be a number above 0, not True."),
        ({"rate": float("inf")}, "rate must be a number above 0, not inf."),
        ({"cased": 1}, "cased must be true or false, not 1."),
        ({"lengths": [8, 0]}, "lengths must be whole numbers above 0, not [8, 0]."),
        ({"step": 5}, "Unknown key 'step'. Did you mean 'steps'?"),
        ({"x": 5}, "Unknown key 'x'. The keys are: steps, rate, cased, lengths."),
    ],
)
def test_the_error_names_the_key_what_it_must_be_and_the_value(values, message):
    with pytest.raises(BertologyError, match=f"^{re.escape(message)}$"):
        validated(Options, values)


@pytest.mark.slow
def test_starting_up_does_not_import_pydantic():
    code = (
        "import sys, bertology.workbench.cli; from bertology.workbench import Workbench;"
        "sys.exit('pydantic' in sys.modules or 'pydantic_core' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
