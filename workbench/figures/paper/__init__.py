"""Figures for paper, drawn by matplotlib at their printed size."""
