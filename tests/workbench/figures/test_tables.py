import csv
import io

import numpy as np
import pandas as pd
import pytest

from bertology.model.errors import BertologyWarning
from bertology.workbench.figures import to_booktabs, to_csv


def rows_of(frame):
    return list(csv.reader(io.StringIO(to_csv(frame), newline="")))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_never_becomes_a_formula(dtype):
    formulas = ["=1+1", "+a", "-LRB-", "@me", " =2", "\t3", "-1+2"]
    rows = rows_of(pd.DataFrame({"=name": pd.Series(formulas, dtype=dtype)}))
    assert rows == [[f"'{text}"] for text in ["=name", *formulas]]


def test_other_text_and_all_numbers_come_back_unchanged():
    texts = ["-", "+1", "a=b", 'say "hi",\r\nthen\r=go', "特性"]
    frame = pd.DataFrame({"text": texts, "value": [-1.5e-9, np.nan, 3, -4, 0.1], "head": pd.array([1, None, 3, 4, 5])})
    back = pd.read_csv(io.StringIO(to_csv(frame), newline=""), dtype={"head": "Int64"})
    pd.testing.assert_frame_equal(back, frame)


def test_a_negative_number_among_text_stays_a_number():
    assert rows_of(pd.DataFrame({"a": [-2.5, "=x"]})) == [["a"], ["-2.5"], ["'=x"]]


def test_booktabs_aligns_numbers_and_escapes_text():
    frame = pd.DataFrame({"a_b": ["50%", "[CLS]"], "n": [3, -4], "value": [0.12345, np.nan], "empty": None})
    assert to_booktabs(frame).splitlines()[1:] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"a\_b & n & value \\",
        r"\midrule",
        r"50\% & $3$ & $0.123$ \\",
        r"{[}CLS] & $-4$ &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_booktabs_names_what_pdflatex_cannot_set():
    with pytest.warns(BertologyWarning, match=r"特 \(U\+7279\)"):
        assert "特" in to_booktabs(pd.DataFrame({"word": ["特", "grüßt"]}))
