"""The manual's commands, page by page, on small files with the names that it uses."""

import io
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from annotated import choices, questions, summaries, write_lines
from samples import reviews

from duibi.cli.arguments import parse_arguments
from duibi.workflows.sweep import Sweep

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "README.zh.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "console")).replace("\\\n", "").splitlines()
    return [
        shlex.split(line, comments=True) for line in lines if re.match(r"(cat .*)?duibi ", line)
    ]


@pytest.fixture
def files(own_project, tiny_lm, monkeypatch):
    rows = reviews(300)
    frame = pd.DataFrame({"text": [e.text for e in rows], "label": [e.label for e in rows]})
    for name in ("评论", "新评论", "new"):
        frame.to_excel(f"{name}.xlsx", index=False)
    named = frame.rename(columns={"text": "正文"})
    tables = {"评论": frame, "新类别": frame[:6], "titles": pd.DataFrame(summaries(40))}
    tables["new"] = pd.DataFrame({"正文": [e.text for e in reviews(9, seed=1)]})
    tables["news"] = named.assign(标题="外卖", 日期=pd.date_range("2024-01-01", periods=len(rows)))
    tables["scores"] = frame.assign(label=frame["text"].str.len())
    tables["stars"] = frame.assign(label=frame["text"].str.len() % 5 + 1)
    shutil.copytree(ROOT / "examples/own_task", own_project, dirs_exist_ok=True)
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    for number, split in enumerate(("train", "dev", "test")):
        part = named.iloc[number::3].reset_index()
        part.to_csv(f"{split}.tsv", sep="\t", index=False)
    Path("corpus.txt").write_text("\n".join(e.text for e in reviews(60, seed=2)), "utf-8")
    sentences = ("张 B-PER\n三 I-PER\n" + "".join(f"{c} O\n" for c in e.text) for e in rows[:40])
    Path("train.bio").write_text("\n".join(sentences), "utf-8")
    write_lines(Path("choices.jsonl"), choices(30))
    asked = pd.DataFrame(questions(30)).rename_axis("docid").reset_index()
    write_lines(Path("questions.jsonl"), questions(30))
    asked.drop(columns="context").to_csv("questions.tsv", sep="\t", index=False)
    write_lines(Path("documents.jsonl"), asked[["docid", "context"]].to_dict("records"))

    monkeypatch.setattr("duibi.data.checkpoints._cached", lambda *_: tiny_lm)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("很好吃".encode()), "utf-8"))


def test_the_two_readmes_give_the_same_commands():
    assert commands(PAGES[0])[: len(commands(PAGES[1]))] == commands(PAGES[1])


@pytest.mark.parametrize(
    "page", [*filter(commands, PAGES[2:]), PAGES[0]], ids=lambda page: page.name
)
@pytest.mark.slow
def test_its_commands_run(files, cli, page):
    """HASH is the run trained last. The shipped studies and the plugins have tests of their own."""
    first = latest = cli("train", "data.train=评论.csv", "--json").json["hash"]
    for words in commands(page):
        words, saved = words[words.index("duibi") + 1 :], None
        if ">" in words:
            *words, _, saved = words
        words = [w.replace("HASH", latest).replace("OTHER", first) for w in words]
        words = [re.sub(r"^data=\w+$", "data.train=评论.csv", word) for word in words]
        arguments = parse_arguments(words)
        if arguments.command == "sweep":
            assert Sweep(arguments.study, arguments.overrides).contests
        elif arguments.command == "train":
            few = ["epochs=1", *["seed=0"] * arguments.multirun]
            few += ["hydra.sweeper.n_trials=2"] * ("hydra/sweeper=optuna" in words)
            latest = cli(*words, *few, "--json").lines[0]["hash"]
        elif arguments.command != "ui":
            out = cli(*words).out
            if saved:
                Path(saved).write_text(out, "utf-8")


def test_the_python_pages_example_runs(files, capsys):
    [example] = blocks(ROOT / "docs/python.md", "python")
    exec(example.replace('"model=', '"epochs=1", "model='), {})
    assert capsys.readouterr().out.split()[-1] in ("好评", "差评")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_image_and_the_package_follow_python_version():
    version = (ROOT / ".python-version").read_text("ascii").strip()
    assert f"ARG PYTHON={version}\n" in (ROOT / "Dockerfile").read_text("utf-8")
    assert f'requires-python = ">={version}"' in (ROOT / "pyproject.toml").read_text("utf-8")
