"""Pretraining: documents in; a run folder with snapshots, a metrics log and a model out."""
