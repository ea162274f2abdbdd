import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from samples import plan, reviews, write_csv

from duibi.data import DataSettings, fetch_checkpoint, load_dataset, repeat_key
from duibi.errors import UserError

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
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return content or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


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
    names = [file.name for file in tiny_bert.iterdir()]
    listing = [{"rfilename": name} for name in [*names, "pytorch_model.bin", "tf_model.h5"]]
    about = {"id": "our/bert", "sha": COMMIT, "siblings": listing}
    mirror.files["/api/models/our/bert"] = json.dumps(about).encode()
    mirror.files |= {f"/our/bert/resolve/main/{n}": (tiny_bert / n).read_bytes() for n in names}

    def fetch(name):  # the Hub client reads its settings on import
        code = f"from duibi.data import fetch_checkpoint as f; print(f('{name}').digest)"
        hub = {"HF_ENDPOINT": mirror.url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        options = {"env": os.environ | hub, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, "-c", code], **options)

    digest = fetch_checkpoint(str(tiny_bert)).digest
    assert fetch("our/bert").stdout.strip() == digest
    mirror.requests.clear()
    assert fetch("our/bert").stdout.strip() == digest
    assert mirror.requests == []
    refusal = fetch("our/absent").stderr
    assert f"{mirror.url}/our/absent" in refusal
    assert "model.pretrained=FOLDER" in refusal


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
