"""The manual: its commands run, its links lead somewhere, and its reference is complete."""

import io
import re
import shlex
import shutil
from argparse import SUPPRESS
from collections import defaultdict
from pathlib import Path

import pandas as pd
import pytest
from annotated import choices, questions, summaries, write_lines
from omegaconf import OmegaConf
from samples import reviews

import duibi
from duibi.cli.arguments import build_parsers, parse_arguments
from duibi.planning.study import Study
from duibi.schema.checked import flatten
from duibi.workflows.sweep import Sweep

ROOT = Path(__file__).parents[1]
CONF, DOCS = ROOT / "conf", ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "README.zh.md", *sorted(DOCS.rglob("*.md"))]
SETTINGS = DOCS / "reference/settings.md"

# The reference names these, and leaves their long values to the configs.
WITHOUT_VALUES = ("model.ignores", "model.encoder.architecture", "data.annotations", "data.public")
SELF_CHOSEN = ("by_task", "by_data", "model/base")  # folders of conf/ that no one picks from


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "console")).replace("\\\n", "").splitlines()
    return [
        shlex.split(line, comments=True) for line in lines if re.match(r"(cat .*)?duibi ", line)
    ]


def spans(text):
    return re.findall(r"`([^`]+)`", text)


def rows(text, first_heading):
    """The rows of the tables that begin with this column, each as its cells by heading."""
    for table in re.findall(rf"^\| {first_heading} \|.*\n(?:\|.*\n)+", text, re.M):
        headings, _, *lines = (line.split("|")[1:-1] for line in table.splitlines())
        for cells in lines:
            yield dict(zip(map(str.strip, headings), cells, strict=True))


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
    assert commands(PAGES[0]) == commands(PAGES[1])


@pytest.mark.parametrize("page", [*filter(commands, PAGES[2:]), PAGES[0]], ids=page_id)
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
        elif arguments.command == "train" and not arguments.cfg:
            few = ["epochs=1", *["seed=0"] * arguments.multirun]
            few += ["hydra.sweeper.n_trials=2"] * ("hydra/sweeper=optuna" in words)
            latest = cli(*words, *few, "--json").lines[0]["hash"]
        elif arguments.command != "ui":
            out = cli(*words).out
            if saved:
                Path(saved).write_text(out, "utf-8")


def test_the_python_pages_example_runs(files, capsys):
    [example] = blocks(DOCS / "reference/python.md", "python")
    exec(example.replace('"model=', '"epochs=1", "model='), {})
    assert capsys.readouterr().out.split()[-1] in ("好评", "差评")


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.is_file()):
        return target.exists() and not anchor
    headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
    return anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_its_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)]*)\)", page.read_text("utf-8"))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_index_leads_to_every_page():
    index = (DOCS / "README.md").read_text("utf-8")
    linked = {DOCS / path for path in re.findall(r"\]\(([^)#]+)", index)}
    assert set(PAGES[2:]) - linked == {DOCS / "README.md"}


def values_in(config):
    """What a file of conf/ sets, with the files of its own group that it builds on."""
    content, values = OmegaConf.to_container(OmegaConf.load(config)), {}
    for base in content.pop("defaults", []):
        if isinstance(base, str) and base != "_self_":
            values |= values_in(config.parent / f"{base}.yaml")
    if not config.read_text("utf-8").startswith("# @package _global_"):
        for part in reversed(config.parent.relative_to(CONF).parts):
            content = {part: content}
    return values | flatten(content)


def parsed(value):
    return OmegaConf.to_container(OmegaConf.from_dotlist([f"value={value}"]))["value"]


def stated_by(option):
    """The values in an option's row: as `key=value`, or under a heading that is a key."""
    for heading, cell in list(option.items())[1:]:
        for span in spans(cell):
            key, _, value = span.partition("=")
            if value or spans(heading):
                yield (key, parsed(value)) if value else (heading.strip("`"), parsed(span))


def test_the_reference_lists_every_option_of_each_config_group():
    groups = {config: config.parent.relative_to(CONF).as_posix() for config in CONF.rglob("*.yaml")}
    shipped = {f"{g}={c.stem}" for c, g in groups.items() if g not in (".", *SELF_CHOSEN)}
    options = rows(SETTINGS.read_text("utf-8"), "Option")
    assert {name for row in options for name in spans(row["Option"])} == shipped


def test_each_option_sets_what_the_reference_says():
    for row in rows(SETTINGS.read_text("utf-8"), "Option"):
        stated = dict(stated_by(row))
        for name in spans(row["Option"]):
            values = values_in(CONF / f"{name.replace('=', '/')}.yaml")
            assert {key: values.get(key) for key in stated} == stated, name


def test_the_reference_lists_every_setting_with_its_defaults():
    text, listed, shipped = SETTINGS.read_text("utf-8"), defaultdict(list), defaultdict(list)
    for row in rows(text, "Setting"):
        for key in spans(row["Setting"]):
            listed[key] += map(parsed, spans(row["Default"]))
    for row in rows(text, "Option"):
        for key, value in stated_by(row):
            listed[key].append(value)

    for config in CONF.rglob("*.yaml"):
        is_a_dataset = config.parent.name in ("data", "by_data") and config.stem != "files"
        for key, value in values_in(config).items():
            if whole := next((name for name in WITHOUT_VALUES if key.startswith(name)), None):
                shipped[whole] = []
            elif not re.fullmatch(r".*_target_|hydra\.(job\.chdir|output_subdir)", key):
                shipped[key] += [] if is_a_dataset else [value]

    assert listed.keys() == shipped.keys()
    for key, values in shipped.items():
        assert [value for value in listed[key] if value not in values] == [], key
        assert [value for value in values if value not in [*listed[key], None]] == [], key


def flags_by_command(parser):
    """Those of each command below the parser, by its name, such as "words embed"."""
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for name, command in action.choices.items():
                shown = (each for each in command._actions if each.help != SUPPRESS)
                yield name, {flag for each in shown for flag in each.option_strings}
                yield from ((f"{name} {tool}", flags) for tool, flags in flags_by_command(command))


def test_the_reference_lists_every_command_and_flag():
    text, listed = (DOCS / "reference/commands.md").read_text("utf-8"), {}
    for section in re.split(r"^##+ ", text, flags=re.M)[1:]:
        named = (span for row in rows(section, "Flag") for span in spans(row["Flag"]))
        listed[section.partition("\n")[0].removeprefix("duibi ")] = {s.split()[0] for s in named}
    common = listed.pop("Every command")

    shipped = dict(flags_by_command(build_parsers().main))
    assert {command: flags | common for command, flags in listed.items()} == shipped


def test_the_reference_lists_every_function():
    table = rows((DOCS / "reference/python.md").read_text("utf-8"), "Function")
    listed = {spans(row["Function"])[0].partition("(")[0] for row in table}
    assert listed == {name for name in duibi.__all__ if name.islower()} - {"words"}


def test_the_reference_lists_every_study_and_its_keys():
    text = (DOCS / "reference/studies.md").read_text("utf-8")
    shipped = {study.stem for study in (ROOT / "experiments").glob("*.yaml")}
    assert {name for row in rows(text, "Study") for name in spans(row["Study"])} == shipped
    assert {key for row in rows(text, "Key") for key in spans(row["Key"])} == {*Study.model_fields}


def test_the_image_and_the_package_follow_python_version():
    version = (ROOT / ".python-version").read_text("ascii").strip()
    assert f"ARG PYTHON={version}\n" in (ROOT / "Dockerfile").read_text("utf-8")
    assert f'requires-python = ">={version}"' in (ROOT / "pyproject.toml").read_text("utf-8")
