"""What does fine-tuning on named entities do to the layer curve of parts of speech? Three seeds against their base."""

from bertology.workbench import compare, finetune

base = "distilbert/distilbert-base-uncased"
settings = {"task": "ner", "train": "wnut17:train", "dev": "wnut17:dev", "epochs": 1, "learning_rate": 2e-4}
runs = [finetune(base, **settings, seed=seed, out=f"runs/ner/{seed}", resume=True) for seed in range(3)]
models = {"Pretrained": base, "Fine-tuned": runs}
study = compare("probe", "upos", train="ud-en-ewt:dev", test="ud-en-ewt:test", controls="none", models=models)
print(study.test("Fine-tuned", "Pretrained").to_string())
study.table(rows="layer", columns="group", percent=True, digits=1, against="Pretrained").save("layer-curve.tex")
study.save("layer-curve.pdf", width="acl-column", y_title="UPOS accuracy")
