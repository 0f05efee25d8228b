"""Fits and scores probes on one model and one task, from records. It knows no file, figure or result.

Only `fitting.py` and the modules that it calls bring scikit-learn.
"""
