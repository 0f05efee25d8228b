import numpy as np
import pypdf

from bertology.app.calls import Stored, call
from bertology.workbench import Workbench, ablate
from bertology.workbench.figures.edits import axis_edits
from support.pages import plain, run_the_export_lines


def test_the_offered_lines_make_the_figure_again(visit, workspace, tmp_path):
    app = visit(text="the cats see the cats", head="2-1", units="words", off="1-1", everywhere=True)
    result = run_the_export_lines(app, "head-2-1")
    trace = Workbench.load(workspace / "small").run("the cats see the cats", hooks=ablate("1-1"))
    np.testing.assert_allclose(result.weights[0], trace.attention[1, 0], atol=1e-6)
    assert "1-1 off" in pypdf.PdfReader(tmp_path / "head-2-1.pdf").pages[0].extract_text()
    assert "switched off" in plain(app.warning)


def test_the_offered_lines_run_in_any_folder(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("BERTOLOGY_WORKSPACE", "runs")
    app = visit("probes", report="upos.json")
    app.button(key="export probe-upos").click().run()
    (elsewhere := tmp_path / "paper").mkdir()
    monkeypatch.chdir(elsewhere)
    exec(app.code[-1].value, {})
    assert (elsewhere / "probe-upos.pdf").is_file()


def test_typed_text_stays_a_string_in_a_program(workspace):
    text = "'); raise SystemExit #\n\\"
    program = call("Workbench.load", Stored(workspace / "small")).then("run", text).script()
    exec(program, found := {})
    assert found["result"].alignment.texts == (text,)


def test_only_edits_that_fit_a_figure_are_offered_and_they_can_all_be_made_at_once(workspace):
    wb = Workbench.load(workspace / "small")
    maps = wb.run("The cats [MASK].").attention_map("all")
    drawn = [maps.describe(kind, head="1-1") for kind in ("heatmap", "lines", "arcs")]
    drawn += [maps.describe("grid", shared_scale=shared) for shared in (True, False)]
    drawn += [wb.fill_mask("The cats [MASK].").describe(), wb.predict_by_layer("The cats [MASK].").describe()]
    for figure in drawn:
        edits = {name: "New" if name.endswith("title") else (0, 1) for name in axis_edits(figure)}
        assert edits and isinstance(figure.edited(**edits), type(figure))
    assert axis_edits(drawn[-1]) == ["x_title", "y_title", "x_limits", "y_limits"]
