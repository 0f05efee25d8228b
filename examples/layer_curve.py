"""What does fine-tuning on named entities do to the layer curve of parts of speech? Three seeds against their base."""

from bertology.workbench import compare, finetune

base, data = "distilbert/distilbert-base-uncased", {"task": "ner", "train": "wnut17:train", "dev": "wnut17:dev"}
settings = {"epochs": 1, "batch_size": 16, "learning_rate": 7e-5}
runs = [finetune(base, **data, **settings, seed=seed, out=f"runs/ner/{seed}", resume=True) for seed in range(3)]
models = {"Pretrained": base, "Fine-tuned": runs}
study = compare("probe", "upos", train="ud-en-ewt:dev", test="ud-en-ewt:test", controls="none", models=models)
print(study.test("Fine-tuned", "Pretrained").to_string())
study.table(rows="layer", columns="group", percent=True, digits=1, against="Pretrained").save("layer-curve.tex")
study.save("layer-curve.pdf", width="acl-column", y_title="UPOS accuracy")
