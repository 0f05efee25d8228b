"""Does "not" change what a model expects? After Ettinger (2020); the sentences are model-written and model-labelled."""

from pathlib import Path

from bertology.workbench import compare

models = {"BERT": "google-bert/bert-base-uncased", "RoBERTa": "FacebookAI/roberta-base"}
stimuli, roles = Path(__file__).with_name("negation.tsv"), {"target": "true", "foil": "false"}
study = compare("cloze", stimuli, models=models, template="{context} [MASK].", columns=roles, by="polarity")
print(study.summary, study.test("RoBERTa", "BERT", measure="difference").to_string(), sep="\n")
study.table(rows="polarity", columns="group", percent=True, digits=1, against="BERT").save("negation.tex")
study.save("negation.pdf", measure="difference", width="acl-column", value_title="log p(true) − log p(false)")
