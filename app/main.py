"""The app's entry point: the pages, and the sidebar that they share."""

import streamlit as st

from bertology.app import advice, browser, controls, state
from bertology.app.jobs.panel import show_jobs
from bertology.app.messages import guarded, notice
from bertology.app.sidebar import pick_model
from bertology.model.errors import show_notices

# A page's name is its address. The first is also the front page.
PAGES = {
    "attention": "grid_view",
    "predictions": "short_text",
    "attribution": "format_ink_highlighter",
    "interventions": "toggle_off",
    "inside": "account_tree",
    "probes": "query_stats",
    "representations": "scatter_plot",
    "studies": "table_chart",
    "training": "model_training",
    "results": "folder_open",
}
# Without an icon of our own, the browser would fetch the page's icon from a font service.
_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 3 3"><path fill="#C6DBEF" d="M0 0h3v3H0z"/>
<path fill="#0072B2" d="M0 0h1v1H0zM1 1h1v1H1zM2 2h1v1H2z"/></svg>"""

st.set_page_config(page_title="bertology", page_icon=_ICON, layout="wide", initial_sidebar_state=264)
page = st.navigation(
    [st.Page(f"views/{name}.py", title=name.title(), icon=f":material/{icon}:") for name, icon in PAGES.items()],
    expanded=True,
)
browser.prepare()
state.begin()
controls.begin(page.title)
advice.begin()
with show_notices(notice):
    with st.sidebar:
        with guarded():
            pick_model()
        show_jobs()
    state.write_address()  # before the page's work, which may take long
    with guarded():
        page.run()
state.write_address()
