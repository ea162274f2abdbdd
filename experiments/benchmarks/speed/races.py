"""Each race gives, for a round's seed, the command of duibi and then of each peer."""

import json
import sys
from functools import cache, partial
from pathlib import Path

from work import HARDWARE, ON_CPU, pretrained, rows, untrained, windows

import duibi

DUIBI = [sys.executable, "-P", "-m", "duibi"]
TRAINERS = {
    "Trainer": {},
    "Trainer, grouped": {"grouped": True},
    **(
        {}
        if HARDWARE.device.type != "cuda"
        else {
            "Trainer, compiled": {"compiled": True},
            "Trainer, grouped and compiled": {"grouped": True, "compiled": True},
        }
    ),
}
_GROUPED_CYCLE = 50  # Trainer sorts this many batches at a time, longest first


def contender(library, function, **work):
    return [
        sys.executable,
        Path(__file__).with_name(f"with_{library}.py"),
        function,
        json.dumps(work),
    ]


def bert_step(seed, data, max_len, batch_size=32, few=8, is_even=False, compiled=False, raw=False):
    """A CPU times `few` steps of the slow contenders, and of all if the rows are of even length."""
    overrides = [f"data={data}", "model=bert", f"model.pretrained={pretrained()}", f"{seed=}"]
    overrides += [f"{max_len=}", f"{batch_size=}", "epochs=99", "data.eval_limit=32"]
    overrides.append(f"runtime.compile={compiled and not ON_CPU}")
    overrides += ["task=pretrain"] * raw
    short = long = {"skip": 150, "steps": 4 * _GROUPED_CYCLE}
    if ON_CPU:
        short = {"skip": 2, "steps": few}
        long = short if is_even else {"skip": 2 * few, "steps": _GROUPED_CYCLE}
    file = windows(*overrides) if raw else rows(f"data={data}")
    work = {"rows": file, "pretrained": pretrained(), "seed": seed}
    work |= {"max_len": max_len, "batch_size": batch_size, "precision": HARDWARE.precision}
    peers = {name: each for name, each in TRAINERS.items() if not (is_even and "grouped" in each)}
    return {"duibi": contender("duibi", "step", overrides=overrides, **long)} | {
        name: contender("transformers", "step", tuning=tuning, **work, **long if tuning else short)
        for name, tuning in peers.items()
    }


def lstm_step(seed, data, max_len):
    overrides = [
        f"data={data}",
        "model=lstm",
        f"{max_len=}",
        f"{seed=}",
        "epochs=99",
        "data.eval_limit=32",
    ]
    steps = {"skip": 20, "steps": 60} if ON_CPU else {"skip": 300, "steps": 600}
    work = {"rows": rows(f"data={data}"), "max_len": max_len, "batch_size": 32}
    return {
        "duibi": contender("duibi", "step", overrides=overrides, **steps),
        "Lightning": contender("lightning", "step", **work, **steps),
    }


def crf_step(seed, model):
    overrides = ["data=resume_ner", f"model={model}", f"{seed=}", "epochs=99", "data.eval_limit=32"]
    overrides += [f"model.pretrained={pretrained()}", "max_len=128"]
    steps = {"skip": 8, "steps": 16} if ON_CPU and model == "bert" else {"skip": 150, "steps": 200}
    return {
        name: contender("duibi", "step", overrides=[*overrides, f"task.head={head}"], **steps)
        for name, head in {"duibi": "crf", "itself, without the CRF": "softmax"}.items()
    }


def bert_sweep(seed):
    data = ["data=waimai", *(["data.limit=128", "data.eval_limit=64"] if ON_CPU else [])]
    grid = {
        "rates": [2e-5, 3e-5, 5e-5],
        "seeds": [*range(4 * seed, 4 * seed + 4)],
        "epochs": 1 if ON_CPU else 3,
    }
    axes = [
        f"lr={_listed(grid['rates'])}",
        f"seed={_listed(grid['seeds'])}",
        f"epochs={grid['epochs']}",
    ]
    work = {"rows": rows(*data), "pretrained": pretrained(), "precision": HARDWARE.precision}
    work |= {"max_len": 128, "batch_size": 32, "tuning": {}}
    return {
        "duibi": [
            *DUIBI,
            "train",
            "-m",
            *data,
            "model=bert",
            f"model.pretrained={pretrained()}",
            "max_len=128",
            *axes,
        ],
        "a loop over Trainer": contender("transformers", "sweep", **work, **grid),
    }


def tfidf_sweep(seed, data):
    grid = {"strengths": [0.3, 1, 3, 10, 30, 100], "ngrams": [1, 2]}
    axes = [
        f"model.module.c={_listed(grid['strengths'])}",
        f"model.featurizer.ngrams={_listed(grid['ngrams'])}",
    ]
    peer = partial(contender, "scikit_learn", "sweep", rows=rows(f"data={data}"), **grid)
    return {
        "duibi": [*DUIBI, "train", "-m", f"data={data}", *axes],
        "GridSearchCV": peer(cached=False),
        "GridSearchCV, cached": peer(cached=True),
    }


def prediction(seed):
    texts = Path("texts.txt").resolve()
    reviews = json.loads(Path(rows("data=waimai")).read_bytes())["train"][:: 8 if ON_CPU else 1]
    texts.write_text("".join(" ".join(row["text"].split()) + "\n" for row in reviews), "utf-8")
    work = {
        "texts": str(texts),
        "pretrained": pretrained(),
        "max_len": 128,
        "precision": HARDWARE.precision,
    }
    trained = "data=waimai", "model=bert", f"model.pretrained={pretrained()}", "epochs=1"
    return {
        "duibi": contender("duibi", "predict", model=_trained_folder(*trained), **work),
        "pipeline": contender("transformers", "predict", by_length=False, **work),
        "pipeline, sorted by length": contender("transformers", "predict", by_length=True, **work),
    }


def decoding(seed, kind, beams):
    texts = Path("abstracts.txt").resolve()
    test = json.loads(Path(rows("data=csl_title")).read_bytes())["test"][: 64 if ON_CPU else None]
    texts.write_text("".join(row["text"] + "\n" for row in test), "utf-8")
    work = {"texts": str(texts), "pretrained": untrained(kind), "precision": HARDWARE.precision}
    work |= {"kind": kind, "beams": beams, "tokens": 24, "max_len": 128}
    model = f"model={kind}", f"model.pretrained={untrained(kind)}", "epochs=0"
    folder = _trained_folder("data=csl_title", *model, f"task.beams={beams}", "task.max_output=24")
    return {
        "duibi": contender("duibi", "predict", model=folder, **work),
        "generate": contender("transformers", "generate", **work),
    }


@cache
def _trained_folder(*overrides):
    result = duibi.train(*overrides, "data.limit=32", "data.eval_limit=4", "max_len=128")
    return str(next(Path.cwd().glob(f"mlruns/*/{result.run_id}/artifacts/model")))


def _listed(values):
    return ",".join(map(str, values))


TARGETS = {
    "reviews": partial(bert_step, data="waimai", max_len=128),
    "hotel": partial(bert_step, data="hotel", max_len=256, few=3, compiled=True),
    "titles": partial(bert_step, data="csl_category", max_len=32),
    "lstm_reviews": partial(lstm_step, data="waimai", max_len=128),
    "lstm_hotel": partial(lstm_step, data="hotel", max_len=256),
    "tagging": partial(bert_step, data="resume_ner", max_len=128, few=6),
    "crf_bert": partial(crf_step, model="bert"),
    "crf_lstm": partial(crf_step, model="lstm"),
    "questions": partial(
        bert_step, data="cmrc2018", max_len=384, batch_size=8, few=4, is_even=True
    ),
    "pretraining": partial(
        bert_step, data="clue_corpus", max_len=128, few=3, is_even=True, raw=True
    ),
    "pretraining_reviews": partial(bert_step, data="waimai", max_len=128, few=4, raw=True),
    **{
        f"{kind}_{name}": partial(decoding, kind=kind, beams=beams)
        for kind in ("bert", "bart")
        for name, beams in (("greedy", 1), ("beams", 4))
    },
    "bert_sweep": bert_sweep,
    "tfidf_sweep": partial(tfidf_sweep, data="chnsenticorp"),
    "prediction": prediction,
}
UNTUNED = {
    "batch_8": partial(bert_step, data="waimai", max_len=128, batch_size=8),
    "batch_128": partial(bert_step, data="csl_category", max_len=32, batch_size=128, few=3),
    "max_len_512": partial(bert_step, data="hotel", max_len=512, batch_size=8, few=4),
    "one_length": partial(bert_step, data="hotel", max_len=24, is_even=True),
    "pairs": partial(bert_step, data="ocnli", max_len=128),
    "tfidf_titles": partial(tfidf_sweep, data="csl_category"),
}
