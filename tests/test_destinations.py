"""An output replaces a file that is as duibi wrote it, any other on --overwrite, and no input."""

import json
import os
import shutil
from pathlib import Path

import pytest
from samples import reviews, write_csv

import duibi
from duibi.checksums import read_checksums
from duibi.destinations import Destination, FolderDestination, protect
from duibi.errors import UserError

DATA = "data.train=reviews.csv"
NOT_OURS, AN_INPUT = "not a file as duibi wrote it", "would write over an input"


@pytest.fixture
def run(project):
    write_csv(project / "new.csv", reviews(9, seed=1))
    return duibi.train(DATA).hash


def write(path, text="ours", **options):
    with Destination(path, **options).writing() as partial:
        partial.write_text(text, "utf-8")


def edit(path):
    """Changes one byte in the middle, and neither the size nor the time."""
    content, before = bytearray(Path(path).read_bytes()), Path(path).stat()
    content[len(content) // 2] ^= 1
    Path(path).write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return content


def test_each_command_replaces_its_own_file_and_an_edited_one_only_on_request(run, cli):
    Path("vectors.txt").write_text("好 1 0\n棒 1 1\n差 0 1\n", "utf-8")
    tiny = ["--unit=characters", "--epochs=1", "--size=2"]
    commands = [
        ["predict", run, "new.csv", "-o", "out.xlsx"],
        ["compare", "--latex", "table.tex"],
        ["words", "discover", "reviews.csv", "-o", "words.txt"],
        ["words", "embed", "reviews.csv", *tiny, "-o", "embedded.txt"],
        ["words", "ngram", "reviews.csv", "-o", "lm"],
        ["words", "neighbors", "vectors.txt", "好", "--plot", "near.svg"],
    ]
    for command in commands:
        cli(*command)
        cli(*command)
        edited = edit(path := Path(command[-1]))
        assert NOT_OURS in cli(*command, code=2).err
        assert path.read_bytes() == edited
        cli(*command, "--overwrite")
        assert path.read_bytes() != edited


def test_each_function_takes_overwrite(run):
    words, texts = duibi.words, [row.text for row in reviews(60)]
    Path("vectors.txt").write_text("好 1 0\n棒 1 1\n差 0 1\n", "utf-8")
    calls = {
        "a.csv": lambda **how: duibi.predict_file(run, "new.csv", "a.csv", **how),
        "a.md": lambda **how: duibi.compare(markdown="a.md", **how),
        "a.txt": lambda **how: words.write_dictionary(words.discover(texts), "a.txt", **how),
        "a.vec": lambda **how: words.embed(
            texts, "a.vec", unit="characters", epochs=1, size=2, **how
        ),
        "a.lm": lambda **how: words.ngram(texts).save("a.lm", **how),
        "a.svg": lambda **how: words.neighbors("vectors.txt", "好", plot="a.svg", **how),
    }
    for name, call in calls.items():
        Path(name).write_bytes(theirs := b"id,prediction,probability\n1,a,0.5\n")
        with pytest.raises(UserError, match="overwrite=True"):
            call()
        assert Path(name).read_bytes() == theirs
        call(overwrite=True)
        assert Path(name).read_bytes() != theirs


def test_notes_that_end_with_a_pasted_table_are_kept_and_the_sweep_does_not_start(run, cli):
    cli("compare", "--markdown", "table.md")
    Path("notes.md").write_bytes(notes := b"A note.\n" * 500 + Path("table.md").read_bytes())
    assert NOT_OURS in cli("compare", "--markdown", "notes.md", code=2).err
    sweep = ["sweep", "quick", DATA, "model=counts_lr", "name=late", "--json"]
    assert cli(*sweep, "--markdown", "notes.md", code=2).out == ""
    assert AN_INPUT in cli(*sweep, "--csv", "reviews.csv", "--overwrite", code=2).err
    assert Path("notes.md").read_bytes() == notes
    assert "late" not in cli("compare", "--json").json["experiment"]


def test_an_input_is_never_replaced_though_duibi_wrote_it(run, project, cli, monkeypatch):
    cli("predict", run, "reviews.csv", "-o", "guessed.csv")
    taught = duibi.train(
        "data.train=guessed.csv", "data.text=text", "data.label=prediction", "data.seed=1"
    ).hash
    cli("predict", run, "new.csv", "-o", "out.csv")
    Path("link.csv").symlink_to("out.csv")
    Path("hard.csv").hardlink_to("out.csv")
    cli("export", taught, "model")
    before = {path: path.read_bytes() for path in project.glob("*.csv")}
    for other in (run, "model"):  # neither says that a model was trained on it
        assert AN_INPUT in cli("predict", other, "new.csv", "-o", "guessed.csv", code=2).err
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "of another user"))
    for command in (
        ["predict", taught, "new.csv", "-o", "guessed.csv"],
        ["compare", "--csv", project / "guessed.csv"],
        *(["predict", run, "out.csv", "-o", name] for name in ("out.csv", "link.csv", "hard.csv")),
        ["predict", run, "new.csv", "--support", "out.csv", "-o", "out.csv"],
        ["words", "ngram", "new.csv", "--test", "out.csv", "-o", "out.csv"],
        ["words", "embed", "out.csv", "-o", "out.csv"],
        ["compare", "--html", next(project.glob("mlruns/**/run.json"))],
        ["compare", "--html", "mlflow.db"],
        ["export", run, "."],
    ):
        assert AN_INPUT in cli(*command, "--overwrite", code=2).err
    assert before == {path: path.read_bytes() for path in project.glob("*.csv")}


def test_an_export_replaces_an_earlier_one_and_keeps_what_is_the_users(run, cli):
    cli("export", run, "out")
    write("out/model.onnx")  # as an earlier export with --onnx leaves it
    cli("export", run, "out")
    assert {path.name for path in Path("out").iterdir()} == {
        *read_checksums(Path("out")),
        "SHA256SUMS",
    }
    assert duibi.predict("out", ["很好吃"]) == duibi.predict(run, ["很好吃"])
    Path("out/notes.txt").write_bytes(b"Mine.")
    assert f"holds notes.txt, which is {NOT_OURS}" in cli("export", run, "out", code=2).err
    duibi.export(run, "out", overwrite=True)
    assert Path("out/notes.txt").read_bytes() == b"Mine."


def test_the_name_of_a_training_file_is_free_again_once_that_is_deleted(tmp_path):
    write(path := tmp_path / "a.txt")
    protect([path])
    with pytest.raises(UserError, match=AN_INPUT):
        write(path, overwrite=True)
    path.unlink()
    write(path)
    write(path, "again")
    assert path.read_bytes() == b"again"


def test_a_file_that_is_edited_during_the_work_is_kept(tmp_path):
    write(path := tmp_path / "a.txt")
    destination = Destination(path)
    path.write_bytes(b"theirs")
    with pytest.raises(UserError, match=NOT_OURS), destination.writing() as partial:
        partial.write_bytes(b"ours again")
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("a.txt", b"theirs")]


def test_a_link_a_mode_and_a_pipe_stay_what_they_are(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link.txt").symlink_to(real)
    write(link)
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (
        True,
        b"ours",
        0o600,
    )
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"ours"


@pytest.mark.parametrize("kind", [Destination, FolderDestination])
def test_a_place_that_cannot_be_written_is_refused_at_once(tmp_path, kind):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="file is not a folder"):
        kind(tmp_path / "file/under/it", overwrite=True)


def test_without_a_cache_an_output_is_written_and_then_counts_as_the_users(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    write(tmp_path / "a.txt")
    with pytest.raises(UserError, match=NOT_OURS):
        write(tmp_path / "a.txt")


def test_json_is_ascii_so_that_any_shell_saves_it_whole(project, cli):
    shutil.copy("reviews.csv", "评论.csv")
    run = (trained := cli("train", "data.train=评论.csv", "--json")).json["hash"]
    shown = cli("show", run, "--json")
    for ran in (trained, shown, cli("predict", run, "--text", "很好吃😋", "--json")):
        assert ran.out.isascii()
        assert not json.dumps(ran.json, ensure_ascii=False).isascii()
    Path("run.json").write_text(shown.out.encode().decode("gbk"), "utf-16")  # as PowerShell's >
    cli("reproduce", "run.json")
