"""What the first release wrote must open in every later one. Never regenerate these files: add new ones beside them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bertology import workbench
from bertology.probes.activations.entry import read_entry
from bertology.workbench import Result, Workbench, load_result, redraw
from bertology.workbench.core.reading import reading_for

STORED = Path(__file__).parent / "stored" / "v1"
TYPES = [
    name
    for name in workbench.__all__
    if isinstance(found := getattr(workbench, name), type) and issubclass(found, Result) and found is not Result
]


@pytest.mark.filterwarnings("ignore::bertology.model.BertologyWarning")
@pytest.mark.parametrize("name", TYPES)
def test_each_type_of_result_opens_with_the_table_that_it_had(name):
    (path,) = STORED.parent.glob(f"*/results/{name}.parquet")  # a type that came later is in a folder beside it
    result, then = load_result(path), pd.read_parquet(path)
    assert type(result).__name__ == name and result.provenance["versions"]["bertology"] == "0.1.0"
    pd.testing.assert_frame_equal(result.frame[then.columns].reset_index(drop=True), then, check_dtype=False)
    assert result.plot().data


def test_a_result_in_json_and_its_recipe_give_the_same_figure(tmp_path):
    direct = load_result(STORED / "attention.json").save(tmp_path / "direct.svg")
    assert redraw(STORED / "attention.recipe.json", tmp_path / "again.svg").read_bytes() == direct.read_bytes()


def test_a_fine_tuned_model_gives_the_logits_and_the_cached_vectors_that_it_gave():
    wb = Workbench.load(STORED / "tuned")
    then = [-0.00050852, 0.00556752, -0.00264451, -0.00925665]
    assert wb.run("The cats see the bank.").logits.tolist() == pytest.approx(then, abs=1e-6)
    assert reading_for(wb).task == "classes" and (STORED / "tuned/finetuning.json").is_file()
    with (STORED / "entry.vectors").open("rb") as file:
        np.testing.assert_allclose(read_entry(file, 2), wb.embed([["the", "cats"]])[0][1], atol=1e-5)
