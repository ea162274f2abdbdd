"""Keyword overrides in Python."""

from pathlib import Path

import numpy as np
import pandas
import pytest
from samples import reviews

import duibi
from duibi.config.compose import Composer
from duibi.config.frames import as_overrides
from duibi.config.overrides import quote_override
from duibi.schema.checked import flatten


def composed(sweeps=False, data=None, **settings):
    composer = Composer()
    with as_overrides([], data, settings, sweeps) as given:
        runs = composer.expand(given) if sweeps else [[quote_override(o, False) for o in given]]
    found = [composer.settings(run) for run in runs]
    return [flatten(each.model_dump() | {"runtime": dict(each.runtime)}) for each in found]


@pytest.mark.parametrize(
    ("key", "value", "stored"),
    [
        ("lr", np.float64(1e-5), 1e-5),
        ("max_len", None, None),
        ("name", "null", "null"),
        ("name", "1e5", "1e5"),
        ("clean.html", True, True),
        ("data.train", Path("评论 (1), it's.csv"), "评论 (1), it's.csv"),
        ("data.train", "C:\\rows\\", "C:\\rows\\"),
        ("data.text", "标题,正文", "标题,正文"),
        ("data.label", "1", "1"),
        ("data.label", 1, 1),
        ("data.label_separator", ",", ","),
        ("data.no_label", ["无", "NA"], ["无", "NA"]),
        ("runtime.devices", [0, 1], [0, 1]),
        ("loss.weights", {"差评": 3}, ["差评:3"]),
    ],
)
@pytest.mark.parametrize("sweeps", [False, True])
def test_a_value_arrives_as_it_was_given(key, value, stored, sweeps):
    [run] = composed(sweeps, **{key: value})
    assert run[key] == stored


def test_a_dict_stands_for_dotted_keys():
    stop = {"_target_": "pytorch_lightning.callbacks.EarlyStopping", "monitor": "dev/accuracy"}
    loggers = [{"_target_": "a.B", "save_dir": "日志"}]
    [run] = composed(
        data={"train": "a.csv", "text": ("标题", 2)},
        callbacks={"stop": stop},
        trainer={"logger": loggers},
    )
    assert (run["data.train"], run["data.text"]) == ("a.csv", ["标题", 2])
    assert (run["callbacks.stop.monitor"], run["trainer.logger"]) == ("dev/accuracy", loggers)


def test_a_list_is_swept_and_a_nested_one_is_a_value():
    runs = composed(True, ["waimai", "hotel"], seed=range(2), **{"data.text": [["甲", "乙"]]})
    assert [(run["data.public.name"], run["seed"], run["data.text"]) for run in runs] == [
        (name, seed, ["甲", "乙"]) for name in ("waimai", "hotel") for seed in (0, 1)
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, "Did you mean epochs?"),
        ({"model": object}, "name a class by its _target_"),
        ({"seed": []}, "would sweep over nothing"),
        ({"data": "reviews.csv"}, "data.train=reviews.csv"),
        ({"data": [("好", 1)]}, "data takes a DataFrame"),
    ],
)
def test_a_mistake_is_explained(settings, message):
    with pytest.raises(duibi.UserError, match=message):
        duibi.multirun(**settings)


def test_each_function_takes_them(project):
    file, c = Path("reviews.csv"), "model.module.c"
    first = duibi.train("data.train=reviews.csv", f"{c}=2")
    assert duibi.train(f"{c}=5", data=file, model={"module": {"c": 2}}).hash == first.hash
    frame = pandas.DataFrame([(e.text, e.label) for e in reviews(120)], columns=["text", "y"])
    runs = duibi.multirun(data={"train": frame, "label": "y"}, model="tfidf_lr", **{c: [2, 3]})
    assert [run.hash == first.hash for run in runs] == [True, False]
    (project / "study.yaml").write_text("seeds: [0]\nmodels: {tfidf_lr: }", "utf-8")
    assert [run.done for run in duibi.forecast("study.yaml", data=file, **{c: [2, 3]}).runs] == [
        1,
        1,
    ]
    assert duibi.sweep("study.yaml", data=file, **{c: 2}).results[0].hash == first.hash
    assert duibi.inspect(data=file, **{"data.limit": 20}).rows["train"] == 20


def test_dir_lists_the_functions():
    assert {"train", "multirun", "compare", "words"} <= set(dir(duibi))
