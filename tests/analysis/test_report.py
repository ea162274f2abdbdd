import csv
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pandas
import pytest
from markdown_it import MarkdownIt
from samples import reviews, write_csv
from stories import answers, compared, run, seeded

import duibi
from duibi.analysis import formats, judge
from duibi.analysis.report import html_report
from duibi.store.store import Store

NASTY = "=<script>x</script>|\\input{a} *b* $c_d% [e](f) &amp;\x1b[2J"
SHOWN = NASTY.replace("\x1b", " ")
ABLATION = """
settings: {data.train: reviews.csv, runtime.keep_weights: best}
reference: tfidf_lr
folds: null
models:
  tfidf_lr: {model.module.c: [0.01, 10]}
variants:
  one word: {model.featurizer.max_features: 1}
  只用词: {model.featurizer.ngrams: 0}
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def read(name):
    return Path(name).read_text(encoding="utf-8-sig")


@pytest.fixture
def nasty():
    gold = [NASTY, "b"] * 50
    texts = [f"{NASTY}{number}" for number in range(100)]
    runs = seeded(NASTY, [0.8, 0.9], gold=gold, texts=texts)
    runs += seeded("plain", [0.6, 0.7], luck=1, gold=gold, texts=texts)
    return judge(NASTY, runs, f"recall/{NASTY}", reference="plain")


def test_users_text_stays_text_in_the_report(nasty):
    html = html_report(nasty)
    page = Page(html)
    assert (page.tags.count("script"), page.links, "\x1b" in html) == (1, ["data:,"], False)
    assert SHOWN in page.texts
    assert any(f"{SHOWN}{number}" in page.texts for number in range(100))


def test_users_text_stays_text_in_markdown_and_csv(nasty):
    page = Page(MarkdownIt().enable("table").render(formats.markdown(nasty.comparison)))
    assert SHOWN in page.texts
    assert not {"script", "em", "a"} & set(page.tags)
    rows = list(csv.DictReader(formats.csv_table(nasty.comparison)[1:].splitlines()))
    assert {row["model"] for row in rows} == {f"'{SHOWN}", "plain"}
    assert [float(row["mean"]) for row in rows] == [g.mean for g in nasty.comparison.models]


def test_users_text_stays_text_in_latex(nasty):
    table = formats.latex(nasty.comparison)
    assert r"\textbackslash{}input\{a\} {*}b{*} \$c\_d\% {[}e{]}(f) \&amp;" in table
    assert table.isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_table_compiles(nasty, tmp_path):
    (tmp_path / "table.tex").write_text(formats.latex(nasty.comparison), encoding="utf-8")
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    command = ["pdflatex", "-halt-on-error", rf"{paper}\input{{table}}\end{{document}}"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert b"Overfull" not in log


def test_a_lone_model_and_a_perfect_tie_have_a_report():
    for runs in ([run("lr", None, answers(1))], [run(m, None, answers(1)) for m in "ab"]):
        assert compared(runs).verdict[0] in Page(html_report(judge("x", runs, "accuracy"))).texts


def test_an_ablation_has_a_tuned_row_for_each_variant_in_every_format(project, cli):
    (project / "study.yaml").write_text(ABLATION, encoding="utf-8")
    *runs, swept = cli("sweep", "study.yaml", "--json").lines
    files = ["--html", "r.html", "--markdown", "r.md", "--latex", "r.tex", "--csv", "out/r.csv"]
    comparison = cli("compare", "--json", *files).json
    assert (len(runs), comparison) == (6, swept)
    rows = {group["model"]: group for group in comparison["models"]}
    assert {name: row["settings_tried"] for name, row in rows.items()} == dict.fromkeys(
        ["tfidf_lr", "one word", "只用词"], 2
    )
    gap = rows["one word"]["from_reference"]["difference"]
    assert gap == pytest.approx(rows["one word"]["mean"] - rows["tfidf_lr"]["mean"])
    for shown in (cli("compare").out, read("r.html"), read("r.md"), read("r.tex")):
        assert f"{abs(100 * gap):.1f} (" in shown
    assert repr(gap) in read("out/r.csv")
    assert all(duibi.predict(row["hashes"][0], ["很好吃"]) for row in rows.values())  # none pruned


def test_the_report_is_logged_by_a_sweep_and_can_leave_the_rows_out(project, small, cli):
    study = "seeds: [0, 1]\nmodels: {tfidf_lr: , lstm: {lr: [1e-7, 1e-6]}}"
    (project / "study.yaml").write_text(study, encoding="utf-8")
    outcome = duibi.sweep("study.yaml", "data.train=reviews.csv", "epochs=2")
    store = Store.open()
    best = store.find(outcome.comparison.models[0].hashes[0])
    assert "report.html" in [file.path for file in store.client.list_artifacts(best.info.run_id)]
    cli("compare", "--html", "bare.html", "--no-rows")
    full, bare, texts = read(outcome.report), read("bare.html"), [e.text for e in reviews(120)]
    for section in ("cost", "axes", "curves", "classes", "disagreements", "features", "audit"):
        assert f'<section id="{section}">' in full
    assert "contains rows of the data" in full
    assert any(text in full for text in texts)
    assert "满意" in full.partition('id="features"')[2]
    assert not any(text in bare for text in [*texts, "满意"])


def test_the_printed_commands_train_the_same_runs(project, small, cli):
    write_csv(project / "我的 评论, 2.csv", reviews(120), header=("正文", "1"))
    own = ["data.train=我的 评论, 2.csv", "data.label='1'", "name=a b", "metric=recall/差评"]
    cli("train", *own, "model.module.c=2", "model.name=mine", "model.featurizer.max_features=null")
    cli("train", *small["lstm"], *own, "seed=3")
    comparison = duibi.compare()
    for group in comparison.models:
        [again] = cli(*shlex.split(group.command)[1:], "--json").lines
        assert (again["hash"], again["status"], again["model"]) == (
            *group.hashes,
            "reused",
            group.model,
        )
    cli(*shlex.split(comparison.next_steps[0])[1:])
    assert [0, 1, 2, 3, 4] in [group.seeds for group in duibi.compare("a b").models]


def test_the_command_for_a_dataframe_is_python(project):
    frame = pandas.DataFrame([(e.text, e.label) for e in reviews(60)], columns=["text", "label"])
    first = duibi.train("model.module.c=2", data=frame)
    [again] = eval(duibi.compare().models[0].command, {"duibi": duibi, "frame": frame})
    assert (again.hash, again.status) == (first.hash, "reused")


def test_a_study_of_sizes_tunes_and_repeats_each_size(project, cli):
    study = "seeds: [0, 1]\nmodels: {tfidf_lr: , lstm: {epochs: 1}}"
    (project / "study.yaml").write_text(study, encoding="utf-8")
    ran = cli("sweep", "study.yaml", "data.train=reviews.csv", "data.limit=10,40,null", "--json")
    sizes = ran.lines[-1]["sizes"]
    assert [size["train_rows"] for size in sizes] == [10, 40, 48]  # two folds of 96 rows
    assert all(sorted(len(g["seeds"]) for g in size["models"]) == [2, 2] for size in sizes)


def test_lost_predictions_leave_the_scores_and_no_verdict(project, cli):
    cli("train", "-m", "data.train=reviews.csv", "model=tfidf_lr,counts_lr")
    shutil.rmtree("mlruns")
    comparison = cli("compare", "--json", "--html", "report.html").json
    assert (len(comparison["models"]), comparison["pairs"]) == (2, [])
    assert "has lost its predictions_test.jsonl" in comparison["cautions"][0]


def test_an_experiment_without_finished_runs_says_why(project, small, cli):
    Store.open().use_experiment("empty")
    assert "empty has no runs" in cli("compare", code=2).err
    cli("train", *small["lstm"], "lr=1e30", code=1)
    assert "1 run failed or stopped. The last: diverged" in cli("compare", code=2).err
