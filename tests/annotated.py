"""Small data for tagging, questions, choices and generation, made on the spot."""

import json
import random

from samples import FILLER

ENTITIES = {"FOOD": ["很好吃", "真不错", "非常满意"], "BAD": ["太难吃", "特别失望", "差"]}


def filler(draw, most):
    return "".join(draw.choices(FILLER, k=draw.randint(2, most)))


def tagged(count, seed=0):
    draw, rows = random.Random(seed), []
    for _ in range(count):
        text, spans = filler(draw, 5), []
        for label in draw.choices(list(ENTITIES), k=draw.randint(1, 2)):
            name = draw.choice(ENTITIES[label])
            spans.append([len(text), len(text) + len(name), label])
            text += name + filler(draw, 6)
        rows.append({"text": text, "label": spans})
    return rows


def questions(count, seed=0):
    """The answer is the passage's one opinion."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        answer, topic = draw.choice(ENTITIES[draw.choice(list(ENTITIES))]), filler(draw, 8) * 2
        context = f"{filler(draw, 8)}。{topic}{answer}{filler(draw, 4)}。{filler(draw, 8)}"
        rows.append({"context": context, "question": f"{topic}？", "answer": answer})
    return rows


def choices(count, seed=0):
    draw, rows = random.Random(seed), []
    for _ in range(count):
        answer = draw.choice(ENTITIES["FOOD"])
        options = [answer, *draw.sample(ENTITIES["BAD"], draw.randint(1, 3))]
        draw.shuffle(options)
        context = filler(draw, 9) + answer + filler(draw, 9)
        rows.append(
            {"context": context, "question": "外卖？", "options": options, "answer": answer}
        )
    return rows


def summaries(count, seed=0):
    """The target is the text's one opinion, and how the text begins."""
    return [
        {"text": row["context"], "target": row["answer"] + row["context"][:2]}
        for row in choices(count, seed)
    ]


MAKERS = {"tag": tagged, "qa": questions, "choose": choices, "generate": summaries}


def write_lines(path, rows):
    path.write_text("".join(json.dumps(r, ensure_ascii=False) + "\n" for r in rows), "utf-8")
    return path


def model_overrides(model, tiny_bert):
    recurrent = ["model.encoder.embedding=16", "model.encoder.hidden=16", "lr=0.02"]
    recurrent += ["model.encoder.dropout=0", "model.encoder.token_dropout=0"]
    own = {
        "lstm": recurrent,
        "bidaf": recurrent,
        "qanet": [*recurrent, "lr=5e-3", "model.encoder.layers=1"],
        "text_cnn": ["model.encoder.embedding=16", "model.encoder.filters=16", "lr=0.02"],
        "vae": [*recurrent, "model.encoder.latent=8"],
        "bart_small": [
            "model.encoder.architecture.d_model=32",
            "lr=6e-3",
            "model.encoder.dropout=0",
        ],
        "bert": [f"model.pretrained={tiny_bert}", "lr=6e-3", "model.encoder.dropout=0"],
    }
    return [f"model={model}", *own.get(model, [])]
