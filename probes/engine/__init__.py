"""Fits and scores probes on one model and one task, from records. It knows no file, figure or result.

`settings.py` and `datasets.py` are light; the others bring scipy and scikit-learn.
"""
