import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import transformers
from huggingface_hub import constants
from samples import plan, reviews, write_csv

from duibi.config.compose import Composer
from duibi.data import DataSettings, fetch_checkpoint, load_dataset, repeat_key
from duibi.digests import digest_data, digest_file
from duibi.errors import UserError
from duibi.planning.planner import Planner

COMMIT = "1" * 40


@pytest.fixture
def mirror():
    """A loopback server for `mirror.files`, which notes each request in `mirror.requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append(self.path)
            content = server.files.get(self.path.partition("?")[0])
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Length", str(len(content or b"")))
            self.send_header("ETag", hashlib.sha256(content or b"").hexdigest())
            self.send_header("X-Repo-Commit", server.commits.get(self.path, COMMIT))
            self.end_headers()
            return content or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.commits, server.requests = {}, {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(mirror, tmp_path, monkeypatch):
    """The mirror, as the Hub of this process."""
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, mirror.url)
    own = {"ENDPOINT": mirror.url, "HUGGINGFACE_CO_URL_TEMPLATE": template}
    for name, value in (own | {"HF_HUB_CACHE": tmp_path / "hub", "HF_HUB_OFFLINE": False}).items():
        monkeypatch.setattr(constants, name, value)
    return mirror


def publish(mirror, folder, revision="main", commit=COMMIT, unwanted=()):
    files = {f"/our/bert/resolve/{revision}/{f.name}": f.read_bytes() for f in folder.iterdir()}
    listing = [{"rfilename": Path(name).name} for name in [*files, *unwanted]]
    about = json.dumps({"id": "our/bert", "sha": commit, "siblings": listing}).encode()
    mirror.files |= files | {
        f"/api/models/our/bert/revision/{revision}".removesuffix("/revision/main"): about
    }
    mirror.commits |= dict.fromkeys(files, commit)


@pytest.fixture
def named(tmp_path, monkeypatch, mirror):
    content = write_csv(tmp_path / "source.csv", reviews(50)).read_bytes()
    mirror.files["/owner/repo/commit/rows.csv"] = content
    monkeypatch.setenv("DUIBI_DATA_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("DUIBI_DATA_MIRROR", mirror.url)
    files = {"train": {"name": "rows.csv", "sha256": hashlib.sha256(content).hexdigest()}}
    public = {"name": "demo", "format": "table", "location": "owner/repo/commit", "files": files}
    return DataSettings(public=public)


def test_a_named_dataset_is_downloaded_once(named, mirror, tmp_path):
    assert load_dataset(named).splits == load_dataset(named).splits
    assert mirror.requests == ["/owner/repo/commit/rows.csv"]
    assert [file.name for file in (tmp_path / "cache/demo").iterdir()] == ["rows.csv"]


@pytest.mark.parametrize("content", [None, b"a login page"])
def test_a_failed_download_gives_its_url_and_where_to_put_a_copy(named, mirror, tmp_path, content):
    mirror.files["/owner/repo/commit/rows.csv"] = content
    with pytest.raises(UserError) as error:
        load_dataset(named)
    assert f"{mirror.url}/owner/repo/commit/rows.csv" in str(error.value)
    assert str(tmp_path / "cache/demo/rows.csv") in str(error.value)
    assert not (tmp_path / "cache/demo/rows.csv").exists()


def test_an_edited_copy_is_refused(named, tmp_path):
    load_dataset(named)
    write_csv(tmp_path / "cache/demo/rows.csv", reviews(51))
    with pytest.raises(UserError, match="damaged or edited"):
        load_dataset(named)


def test_a_model_comes_from_hf_endpoint_once(mirror, tiny_bert, tmp_path):
    publish(mirror, tiny_bert, unwanted=["pytorch_model.bin", "tf_model.h5"])

    def fetch(name):  # the Hub client reads its settings on import
        code = f"from duibi.data import fetch_checkpoint as f; print(f('{name}').digest)"
        hub = {"HF_ENDPOINT": mirror.url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        options = {"env": os.environ | hub, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, "-c", code], **options)

    assert fetch("our/bert").stdout.strip() == fetch_checkpoint(str(tiny_bert)).digest


def test_a_cached_model_needs_no_request_and_an_absent_one_is_named(hub, tiny_bert):
    publish(hub, tiny_bert)
    digest = fetch_checkpoint("our/bert").digest
    hub.requests.clear()
    assert (fetch_checkpoint("our/bert").digest, hub.requests) == (digest, [])
    with pytest.raises(UserError, match=f"{hub.url}/our/absent.*model.pretrained=FOLDER"):
        fetch_checkpoint("our/absent")


@pytest.mark.parametrize("lost", ["*00002-of-*", "*.index.json"])
def test_an_interrupted_download_of_shards_is_finished_later(hub, tiny_bert, tmp_path, lost):
    folder = shutil.copytree(
        tiny_bert, tmp_path / "shards", ignore=lambda *_: ["model.safetensors"]
    )
    transformers.BertModel.from_pretrained(tiny_bert).save_pretrained(folder, max_shard_size="40KB")
    whole = digest_data({file.name: digest_file(file) for file in folder.iterdir()})
    [file] = folder.glob(lost)
    publish(hub, folder)
    fetch_checkpoint("our/bert").folder.joinpath(file.name).unlink()  # as another client leaves it
    served = hub.files.pop(address := f"/our/bert/resolve/main/{file.name}")
    with pytest.raises(UserError, match="could not be downloaded"):
        fetch_checkpoint("our/bert")
    hub.files[address] = served
    assert fetch_checkpoint("our/bert").digest == whole
    file.unlink()
    with pytest.raises(UserError, match=r"has no (model-00002|index of its shards)"):
        fetch_checkpoint(str(folder))


def test_a_revision_is_pinned_and_only_its_files_enter_the_hash(project, hub, tiny_bert, tiny_lm):
    def job(*more):
        return plan("data.train=reviews.csv", "model=bert", "model.pretrained=our/bert", *more)

    publish(hub, tiny_bert)
    publish(hub, tiny_lm, "v1", old := "2" * 40)
    pins = ["model.revision=v1", f"model.revision='{old}'", "model.revision=null"]
    planner, composer = Planner(), Composer()
    given = ["data.train=reviews.csv", "model=bert", "model.pretrained=our/bert"]
    swept = [planner.plan(composer.settings([*given, pin])) for pin in pins]
    assert [each.checkpoint.revision for each in swept] == [old, old, COMMIT]
    local = job(f"model.pretrained={tiny_lm}", pins[0])
    assert swept[0].hash == swept[1].hash == local.hash != swept[2].hash
    assert local.ignored == ["model.revision"]
    with pytest.raises(UserError, match=r"at model\.revision=v2"):
        job("model.revision=v2")
    publish(hub, tiny_bert, absent := "3" * 40)  # as a mirror that has only the newest
    with pytest.raises(UserError, match=f"it serves the revision {COMMIT}"):
        job(f"model.revision='{absent}'")


def test_reviews_has_no_repeats():
    rows = plan("data=reviews").dataset.readings["train"].examples
    assert len({repeat_key(row.text) for row in rows}) == len(rows) > 17_000


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("chnsenticorp", [9600, 1200, 1200]),
        ("csl_category", [8000, 1000, 1000]),
        ("waimai", [11_987]),
        ("hotel", [7765]),
        ("fewclue_tnews", [240, 240, 2010]),
        ("fewclue_eprstmt", [32, 32, 610]),
        ("sst2", [6920, 872, 1821]),
        ("ocnli", [2994, 2950, 3000]),
        ("car_topics", [10_654]),
        ("resume_ner", [3821, 463, 477]),
        ("cluener", [10_748, 1343]),
        ("cmrc2018", [1000, 3219]),  # two questions are blank
        ("epidemic_qa", [1262]),
        ("c3", [5856, 1825]),
    ],
)
def test_named_datasets_have_all_their_rows(name, counts):
    if not Path(os.environ.get("DUIBI_DATA_DIR", "."), name).is_dir():
        pytest.skip(f"DUIBI_DATA_DIR holds no copy of {name}")
    readings = plan(f"data={name}").dataset.readings
    assert [len(reading.examples) for reading in readings.values()] == counts
