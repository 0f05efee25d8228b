"""Who may do what. On loopback the user is the owner; on any other address everyone is a visitor."""

import streamlit as st

from bertology.workbench.cli.launch import is_loopback


def is_owner() -> bool:
    """Whether paths, Hub names, uploads and training are allowed."""
    return is_loopback(st.get_option("server.address") or "")
