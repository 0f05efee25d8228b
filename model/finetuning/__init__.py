"""Fine-tuning and running the four task heads (sequence, token, span, choice), on plain records."""
