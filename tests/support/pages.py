"""What a page shows, as Streamlit's AppTest has it."""

import base64
import json
import re

import numpy as np


def plain(elements):
    return " ".join(re.sub(r"\\(.)", r"\1", element.value) for element in elements)


def address(app):
    return {name: value[0] if isinstance(value, list) else value for name, value in app.query_params.items()}


def run_the_export_lines(app, name):
    """Run the Python that a chart offers, and return its result."""
    app.button(key=f"export {name}").click().run()
    assert not app.exception and not app.error
    found = {}
    exec(app.code[-1].value, found)
    return found["result"]


def charts(app):
    """Each chart's Plotly figure, with its arrays unpacked."""

    def unpacked(found):
        if "bdata" not in found:
            return found
        shape = [int(size) for size in found.get("shape", "-1").split(",")]
        return np.frombuffer(base64.b64decode(found["bdata"]), found["dtype"]).reshape(shape)

    return [json.loads(chart.proto.spec, object_hook=unpacked) for chart in app.main.get("plotly_chart")]


def chart_text(app, number):
    """Whatever is written in a chart, without its line breaks."""
    return re.sub(r"<br>|\\u00a0|\\u200b", " ", json.dumps(json.loads(app.main.get("plotly_chart")[number].proto.spec)))


def figure_count(app):
    return len(app.main.get("plotly_chart")) + len(app.main.get("iframe"))


def controls(app):
    kinds = ("selectbox", "multiselect", "select_slider", "button_group", "text_input", "text_area", "number_input")
    return [widget for kind in (*kinds, "toggle") for widget in getattr(app, kind)]
