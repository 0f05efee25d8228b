"""What is explained: one number of a model's output, which attribution and interventions share.

`target.py` holds the record and reads the number. `resolve.py` makes the record from a user's words, and
`corpus.py` makes many from data. `readings.py` has the numbers that are no logits.
"""
