"""When is subject-verb agreement learned? Three seeds of the bundled trainer, on the demo's generated English."""

from bertology.workbench import compare, pretrain, write_demo_data

data = write_demo_data("runs/agreement/data")
settings = {"size": "4L/64H/4A", "steps": 2048, "batch_tokens": 1024, "lengths": (8, 16, 32, 64), "mask_rate": 0.25}
for seed in range(3):
    pretrain(data / "corpus.txt", out=f"runs/agreement/{seed}", vocab=data, seed=seed, resume=True, **settings)
study = compare("score_pairs", data / "agreement.tsv", models={"ours": "runs/agreement/[0-9]*"}, snapshots=True)
print(study.test({"step": 2048}, {"step": 0}, by="paradigm").to_string())
study.table(rows="step", columns="paradigm", percent=True, digits=1).save("agreement.tex")
study.save("agreement.pdf", by="paradigm", width="acl-column")
