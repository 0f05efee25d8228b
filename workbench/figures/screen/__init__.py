"""Figures for the screen: Plotly, and pages that work offline."""
