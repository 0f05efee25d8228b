"""The page's own style, and the script in `browser.js`."""

from importlib.resources import files

import streamlit as st

from bertology.app.access import COOKIE, is_owner, visitor_secret


def is_dark() -> bool:
    return st.context.theme.type == "dark"


def prepare() -> None:
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "browser.js"))
    st.html(f"<style>{style}</style>")
    data = {"dark": is_dark(), "cookie": None if is_owner() else f"{COOKIE}={visitor_secret()}"}
    st.components.v2.component("browser", js=script)(key="browser", data=data, on_theme_change=lambda: None)
