"""The command lines and addresses that the next recording takes. A recorded release keeps its own copy of them."""

# Float32 sums differ in their last digits between processors, and a fit stops where its tolerance lets it.
TOLERANCE = {"rel": 2e-4, "abs": 2e-5}
FITTED = {"rel": 5e-3, "abs": 2e-3}

_TEXT = "'The keys near the dog [MASK] here.'"
_OTHER = "'A duck by this cat [MASK] today.'"  # far from _TEXT, since patching divides by the difference
_WHY = f"masked {_TEXT} --target are --foil is"
_TAG = "tagger 'Anna lives in Milton.' --word Milton --target B-LOC"
_CHOICE = "chooser 'The cat' --choice sleeps. --choice 'are wet.' --choice 'has a ball.' --target sleeps."
_ANSWER = "reader 'Who sleeps?' --pair 'Anna sleeps in Milton.' --target Anna"
_TREEBANK = "--train train.conllu --test test.conllu"
_PROBE = f"probe masked {_TREEBANK} --layers 1"
_QUICK = "--controls none --C 1"
_TUNE = "--out {out} --epochs 1 --batch-size 8"

COMMANDS = {
    "fill": "fill masked 'The [MASK] near the dog [MASK] here.' --word is --word are",
    "fill-pair": f"fill masked {_TEXT} --pair 'It sleeps.' --top 2 --ablate 1-2",
    "fill-in-turn": "fill masked 'The [MASK] near the dog [MASK] here.' --in-turn --top 2",
    "fill-by-layer": f"fill masked {_TEXT} --by-layer --word are",
    "fill-by-layer-position": f"fill masked {_TEXT} --by-layer --position 2 --top 1",
    "next-sentence": "next-sentence masked 'The cat sleeps.' 'It is wild.'",
    "score-sentences": "score masked sentences.txt --limit 4",
    "score-column": "score masked agreement.tsv --text-column bad --limit 3 --method word-l2r",
    "score-pairs": "score masked agreement.tsv",
    "score-by-paradigm": "score masked agreement.tsv --by paradigm --limit 1",
    "score-by-pair": "score masked agreement.tsv --by pair --good-column bad --bad-column good",
    "heads-relations": "heads masked train.conllu --test test.conllu",
    "heads-every-head": "heads masked test.conllu --table relations --every-head --limit 2",
    "heads-statistics": "heads masked sentences.txt",
    "heads-statistics-pairs": "heads masked sentences.txt --table statistics --pairs --max-length 16",
    "heads-clusters": "heads masked sentences.txt --table clusters --clusters 2",
    "heads-coreference": "heads masked coreference.tsv --table coreference",
    "attribute": f"attribute {_WHY}",
    "attribute-mask-baseline": f"attribute {_WHY} --baseline mask --steps 8",
    "attribute-gradient-x-input": f"attribute {_WHY} --method gradient-x-input",
    "attribute-saliency": f"attribute {_WHY} --method saliency --ablate 2-1",
    "attribute-occlusion": f"attribute {_WHY} --method occlusion",
    "attribute-shapley": f"attribute {_WHY} --method shapley --samples 3 --seed 1",
    "attribute-conductance": f"attribute {_WHY} --method conductance --steps 8",
    "attribute-class": "attribute tuned 'The cats see the bank.' --target river --method saliency",
    "attribute-number": "attribute number 'The cats see the bank.' --baseline zero --steps 8",
    "attribute-word": f"attribute {_TAG} --method occlusion",
    "attribute-choice": f"attribute {_CHOICE} --method gradient-x-input",
    "attribute-answer": f"attribute {_ANSWER} --method occlusion",
    "attribute-next-sentence": "attribute masked 'A cat.' --pair 'It sits.' --output-head next_sentence --steps 8",
    "faithfulness": f"faithfulness {_WHY} --steps 8",
    "faithfulness-data": "faithfulness masked --data agreement.tsv --limit 3 --methods saliency,occlusion --draws 2",
    "intervene": f"intervene {_WHY} --heads 1-2 --neurons 2:3 --dimensions 1:5",
    "intervene-layers": f"intervene {_WHY} --layers 2:mlp",
    "intervene-reference": f"intervene {_WHY} --heads 1-1,2-2 --reference sentences.txt",
    "intervene-cut-context": f"intervene {_WHY} --cut left --cut-of [MASK] --cut-heads 2-*",
    "intervene-cut-edge": f"intervene {_WHY} --cut 6:2",
    "intervene-word": f"intervene {_TAG} --heads 1-1",
    "intervene-choice": f"intervene {_CHOICE} --heads 1-1",
    "ablate": f"ablate {_WHY}",
    "ablate-reference": f"ablate {_WHY} --reference sentences.txt",
    "ablate-data": "ablate masked --data agreement.tsv --limit 5",
    "ablate-task-data": "ablate number --data numbers.tsv",
    "patch": f"patch masked {_TEXT} {_OTHER} --target are --foil is",
    "patch-heads": f"patch masked {_TEXT} {_OTHER} --target are --foil is --by head",
    "patch-gradient": f"patch masked {_TEXT} {_OTHER} --target are --foil is --method gradient --site mlp_out",
    "patch-data": "patch masked --data patching.tsv",
    "patch-data-heads": "patch masked --data patching.tsv --by head",
    "importance-pairs": "importance masked agreement.tsv",
    "importance-text": "importance masked sentences.txt --limit 6",
    "importance-task": "importance tagger entities.bio",
    "prune-pairs": "prune masked agreement.tsv --draws 2",
    "prune-task": "prune number numbers.tsv --test numbers.tsv --draws 1",
    "geometry-cka": "geometry cka masked sentences.txt",
    "geometry-cka-other": "geometry cka masked test.conllu --other tagger --layers 1-2 --no-debiased --pooling first",
    "geometry-cka-snapshots": "geometry cka masked sentences.txt --snapshots --max-words 40",
    "geometry-anisotropy": "geometry anisotropy masked test.conllu",
    "geometry-outliers": "geometry outliers masked --threshold 1.5",
    "geometry-outliers-data": "geometry outliers masked classes.tsv --text-column text",
    "geometry-senses": "geometry senses masked the test.conllu --layers 2 --labels upos --max-occurrences 8",
    "evaluate": "evaluate tuned classes.tsv",
    "evaluate-labels": "evaluate tuned classes.tsv --table labels",
    "evaluate-predictions": "evaluate tuned classes.tsv --table predictions --text-column text --label-column 2",
    "evaluate-number": "evaluate number numbers.tsv",
    "evaluate-tags": "evaluate tagger entities.bio",
    "evaluate-tags-labels": "evaluate tagger entities.bio --table labels --label-map PER=LOC,LOC=PER",
    "evaluate-answers": "evaluate reader questions.json",
    "evaluate-answers-predictions": "evaluate reader questions.json --table predictions --always-answer",
    "evaluate-choices": "evaluate chooser choices.csv",
    "predict": "predict tuned classes.tsv",
    "predict-number": "predict number numbers.tsv",
    "predict-tags": "predict tagger entities.bio",
    "predict-answers": "predict reader questions.json --max-answer-length 3",
    "predict-choices": "predict chooser choices.csv",
    "predict-text": "predict tuned --text 'The cats see the bank.'",
    "predict-text-tags": "predict tagger --text 'Anna lives in Milton.'",
    "predict-text-answer": "predict reader --text 'Who sleeps?' --pair 'Anna sleeps in Milton.' --no-answer",
    "predict-text-choices": "predict chooser --text 'The cat' --pair sleeps. --pair 'are wet.'",
}
FITTING_COMMANDS = {
    "probe": f"{_PROBE} --task upos --C 1",
    "probe-defaults": "probe masked --task Number --train train.conllu --labelled-only --controls none",
    "probe-classes": f"{_PROBE} --task upos {_QUICK} --show classes",
    "probe-confusion": f"{_PROBE} --task Number {_QUICK} --show confusion",
    "probe-mistakes": f"{_PROBE} --task Number {_QUICK} --show mistakes",
    "probe-heads": f"{_PROBE} --task Number {_QUICK} --site layer.*.head.*.z --pooling last --no-cache",
    "probe-snapshots": f"{_PROBE} --task Number {_QUICK} --snapshots --description-length",
    "probe-depth": f"{_PROBE} --task depth --probe ridge --controls none",
    "probe-texts": f"probe masked --task sentence-class --train classes-train.tsv --test classes.tsv {_QUICK}",
    "tree": f"tree masked 'The cat sees the dog.' {_TREEBANK} --layer 1 --rank 4",
    "tree-gold": f"tree masked {_TREEBANK} --sentence 1 --layer 1 --rank 4",
    "amnesic": f"amnesic masked --task Number {_TREEBANK} --layers 1 --max-predictions 40 --masked-words 150",
    "run": "run grid.toml --out {out}",
    "finetune": f"finetune masked --task classes --train classes-train.tsv --dev classes.tsv {_TUNE}",
    "finetune-number": f"finetune masked --task number --train numbers.tsv --dev numbers.tsv --freeze 1 {_TUNE}",
    "pretrain": "pretrain corpus.txt --out {out} --vocab masked/vocab.txt --size 1L/16H/2A --steps 3 "
    "--batch-tokens 128 --precision float32 --set lengths=32 --set evaluation_tokens=256",
}
VARYING_METRICS = ("seconds", "tokens_per_second")

_LINK = "model=masked&text=The+keys+[MASK]+here.&target=are&foil=is"
ADDRESSES = {
    "front page": "/?model=masked&head=2-1&text=The+cat+sleeps.&pair=It+sits.&view=norm&units=words&drawn=lines",
    "values that do not fit": "/?model=masked&head=99-1&snapshot=x&off=7-7&attention=terms&text=A+cat.",
    "masked words": f"/predictions?{_LINK}&follow=is,are",
    "next sentence": "/predictions?model=masked&snapshot=0&predictions=next&text=The+cat+sleeps.&pair=It+sits.",
    "a class": "/predictions?model=tuned&text=The+cats+see+the+bank.",
    "attribution": f"/attribution?{_LINK}&methods=saliency&baseline=mask",
    "heads off": f"/interventions?{_LINK}&off=1-1,2-2",
    "heads off everywhere": "/predictions?model=masked&off=1-2&everywhere=True&predictions=pairs&good=A+cat.&bad=A+is.",
    "other parts": f"/interventions?{_LINK}&snapshot=0&interventions=parts&cut=left&zero-layers=2:mlp",
    "a stored probe": "/probes?model=masked&probes=sentence&report=upos.json&probed=The+cats+sleep.",
    "representations": "/representations?model=masked&representations=cka&sentences=sentences.txt&other=tuned",
    "training": f"/training?{_LINK}&training=compare&head=2-2&other-head=1-2",
}
