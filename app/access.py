"""Who may do what. On loopback the user is the owner; on any other address everyone is a visitor."""

import hashlib
import re
import secrets

import streamlit as st

from bertology.workbench.cli.launch import is_loopback

COOKIE = "bertology-visitor"


def is_owner() -> bool:
    """Whether paths, Hub names, uploads and training are allowed."""
    return is_loopback(st.get_option("server.address") or "")


def visitor_secret() -> str:
    """What a visitor's browser keeps in a cookie. It is never in a link or on disk."""
    if "_secret" not in st.session_state:
        sent = str(st.context.cookies.get(COOKIE, ""))
        st.session_state["_secret"] = sent if re.fullmatch("[0-9a-f]{32}", sent) else secrets.token_hex(16)
    return str(st.session_state["_secret"])


def visitor() -> str:
    """The name under which a visitor's jobs and results are kept. Empty for the owner."""
    return "" if is_owner() else hashlib.sha256(visitor_secret().encode()).hexdigest()[:16]
