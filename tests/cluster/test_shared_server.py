"""Two users on an MLflow server with basic auth, whose files lie in S3-compatible storage."""

import json
import os
import shutil
import signal
import sys
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
import psutil
import pytest
from botocore.exceptions import BotoCoreError, ClientError
from mlflow.server.auth.client import AuthServiceClient
from samples import history, start, wait_for
from servers import answers, free_ports, running

import duibi
from duibi.store.store import Store
from duibi.training.fit import fit

PASSWORD, BUCKET = "only-for-these-tests", "runs"
EVERY_STEP = "runtime.checkpoint_seconds=0"


class Service:
    """A server that can be killed, and started again on the same data and ports."""

    def __init__(self, *arguments, **options):
        self._exits = ExitStack()
        self._running = lambda: running(*arguments, **options)

    def __enter__(self):
        self.process = self._exits.enter_context(self._running())
        return self

    def __exit__(self, *_):
        self._exits.close()

    @contextmanager
    def down(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()


@pytest.fixture(scope="module")
def environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "duibi",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
            "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        yield patch


def s3():
    return boto3.client("s3", endpoint_url=os.environ["MLFLOW_S3_ENDPOINT_URL"])


def takes_files():
    try:
        if not s3().list_buckets()["Buckets"]:
            s3().create_bucket(Bucket=BUCKET)
        s3().put_object(Bucket=BUCKET, Key="probe", Body=b"x" * 100_000)
    except BotoCoreError, ClientError:
        return False
    return True


@pytest.fixture(scope="module")
def storage(environment, tmp_path_factory):
    assert shutil.which("weed"), "put SeaweedFS's weed on the PATH, as .ci/run does"
    home = tmp_path_factory.mktemp("seaweedfs")
    keys = {"accessKey": "duibi", "secretKey": PASSWORD}
    user = {"name": "duibi", "credentials": [keys], "actions": ["Admin"]}
    (home / "s3.json").write_text(json.dumps({"identities": [user]}), "ascii")
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    environment.setenv("MLFLOW_S3_ENDPOINT_URL", f"http://127.0.0.1:{ports['s3.port']}")

    def is_ready():
        return answers(ports["s3.port"]) and takes_files()

    with Service(command, home / "log", is_ready, cwd=home) as service:
        yield service


@pytest.fixture(scope="module")
def server(environment, storage, tmp_path_factory, empty_store):
    """Everyone may read every experiment, and write to their own."""
    home, [port] = tmp_path_factory.mktemp("server"), free_ports(1)
    shutil.copy(empty_store, home)
    settings = {
        "default_permission": "READ",
        "database_uri": f"sqlite:///{home / 'users.db'}",
        "admin_username": "admin",
        "admin_password": PASSWORD,
        "auth_cache_ttl_seconds": 600,  # or each request would hash a password
    }
    lines = ["[mlflow]", *(f"{name} = {value}" for name, value in settings.items())]
    (home / "auth.ini").write_text("\n".join(lines), "utf-8")
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}"]
    command += ["--workers=1", "--app-name=basic-auth", f"--artifacts-destination=s3://{BUCKET}"]
    command += [f"--backend-store-uri=sqlite:///{home / 'mlflow.db'}"]
    own = {
        "MLFLOW_AUTH_CONFIG_PATH": str(home / "auth.ini"),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    options = {"env": os.environ | own, "cwd": home}
    with Service(command, home / "log", lambda: answers(port), **options) as service:
        environment.setenv("MLFLOW_TRACKING_URI", address := f"http://127.0.0.1:{port}")
        environment.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        environment.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        for name in ("alice", "bob"):
            AuthServiceClient(address).create_user(name, PASSWORD)
        yield service


@pytest.fixture
def become(server, project, monkeypatch):
    """Logs in, and goes to that user's own folder, which has the same data."""

    def log_in(name):
        (folder := project.with_name(name)).mkdir(exist_ok=True)
        shutil.copy(project / "reviews.csv", folder)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", name)

    return log_in


def statuses(experiment):
    store = Store.open()
    runs = store.runs("", store.experiment(experiment).experiment_id)
    return sorted(run.info.status for run in runs)


def unfinished(pattern):
    return list(Path("mlruns/unfinished").glob(pattern))


def weights_key(run_id):
    keys = (each["Key"] for each in s3().list_objects_v2(Bucket=BUCKET)["Contents"])
    return next(
        key for key in keys if key.endswith(f"{run_id}/artifacts/model/weights.safetensors")
    )


def test_the_servers_listen_on_loopback_and_want_a_login(storage, server, become, cli, monkeypatch):
    for service in (storage, server):
        family = [parent := psutil.Process(service.process.pid), *parent.children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    become("alice")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "mistyped")
    assert "MLFLOW_TRACKING_PASSWORD" in cli("compare", code=2).err


def test_a_killed_sweep_troubles_no_colleague_and_is_relaunched(become, small, cli):
    become("alice")
    lstm = {"epochs": 60, "model.encoder.embedding": 16, "model.encoder.hidden": 16}
    study = {"models": {"tfidf_lr": None, "lstm": lstm}, "seeds": [0], "folds": None}
    Path("study.yaml").write_text(json.dumps(study), "ascii")
    sweep = ["sweep", "study.yaml", "--json", "data.train=reviews.csv", "name=甲"]
    process = start(*sweep, EVERY_STEP, start_new_session=True)
    wait_for(lambda: unfinished("*/checkpoint.pt"))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert statuses("甲") == ["FINISHED", "RUNNING"]

    become("bob")
    assert "name=NAME" in cli("train", *small["lstm"], "name=甲", code=2).err
    assert "/#/experiments/" in cli("ui", "--json").json["url"]
    assert [group.model for group in duibi.compare().models] == ["tfidf_lr"]
    assert duibi.train(*small["tfidf_lr"], "name=乙").status == "reused"
    assert statuses("甲") == ["FINISHED", "RUNNING"]

    become("alice")
    *runs, verdict = (again := cli(*sweep)).lines
    assert "from its checkpoint" in again.err
    assert [run["status"] for run in runs] == ["reused", "trained"]
    assert statuses("甲") == ["FINISHED", "FINISHED", "KILLED"]
    assert cli("compare", "--json").json["models"] == verdict["models"]

    become("bob")
    assert duibi.compare().experiment == "乙"  # his own latest, though hers is later
    assert cli("compare", "甲", "--json").json["models"] == verdict["models"]
    assert duibi.predict(runs[1]["hash"], ["很好吃"])[0].label in ("好评", "差评")
    assert duibi.reproduce(runs[1]["hash"]).match


def test_a_colleagues_run_is_used_and_never_changed(become, small, cli):
    become("alice")
    poor = [*small["lstm"], "lr=1e-8", "runtime.keep_weights=best"]
    hers = duibi.train(*poor, "name=hers")
    before = Store.open().client.get_run(hers.run_id).to_dictionary()

    become("bob")
    sweep = [*small["lstm"], "lr=1e-8,2e-2", "runtime.keep_weights=best", "data.keep_rows=true"]
    beaten, best = duibi.multirun(*sweep, "name=his")
    assert (beaten.run_id, best.objective > beaten.objective) == (hers.run_id, True)
    assert duibi.train(*small["tfidf_lr"], f"teacher={hers.hash}", "name=his").status == "trained"
    Path("reviews.csv").unlink()
    assert duibi.reproduce(hers.hash).match  # from the rows that his copy keeps
    assert Store.open().client.get_run(hers.run_id).to_dictionary() == before

    s3().put_object(Bucket=BUCKET, Key=weights_key(hers.run_id), Body=b"damaged")
    assert "is damaged" in cli("predict", hers.hash, "--text", "好", code=2).err
    become("bob")
    assert "no permission" in cli("reproduce", hers.hash).err
    become("alice")
    cli("reproduce", hers.hash)
    cli("predict", hers.hash, "--text", "好")


def test_an_editor_of_a_shared_experiment_may_not_delete_and_goes_on(become, small, cli):
    become("alice")
    experiment = Store.open().use_experiment("shared")
    users = AuthServiceClient(os.environ["MLFLOW_TRACKING_URI"])
    users.grant_user_permission("bob", "experiment", experiment, "EDIT")
    become("bob")
    sweep = [*small["lstm"], "seed=5", "lr=1e-8,2e-2", "runtime.keep_weights=best", "name=shared"]
    assert "stay" in cli("train", "-m", *sweep).err
    assert statuses("shared") == ["FINISHED"] * 2


@pytest.mark.parametrize("outage", ["storage", "storage reached directly", "server"])
def test_an_outage_loses_nothing(storage, server, become, small, cli, monkeypatch, outage):
    become("alice")
    name, service = uuid.uuid4().hex, server if outage == "server" else storage
    if outage == "storage reached directly":
        Store.open().client.create_experiment(name, f"s3://{BUCKET}/direct")
    first = [*small["lstm"], f"name={name}", f"seed={len(outage)}"]
    earlier, second = duibi.train(*first), ["train", "--json", *first, "epochs=3"]
    with ExitStack() as down:

        def fit_in_an_outage(*arguments):
            down.enter_context(service.down())
            return fit(*arguments)

        monkeypatch.setattr("duibi.launch.session.fit", fit_in_an_outage)
        stopped = cli(*second, code=1)
        assert ("is trained" in stopped.err, stopped.out) == (True, "")
        assert "cannot be used: its server" in stopped.err.splitlines()[-1]
        monkeypatch.setattr("duibi.launch.session.fit", lambda *_: pytest.fail("it trained"))
        for command in (["train", *first], ["compare"], ["predict", earlier.hash, "--text", "好"]):
            said = cli(*command, code=2 if service is server else 1).err
            assert "cannot be used: its server" in said
    [kept] = unfinished("*/finished/run.json")
    trained = json.loads(kept.read_bytes())

    line = cli(*second).json
    assert (line["weights_sha256"], line["cost"]) == (trained["weights_sha256"], trained["cost"])
    assert len(history(stored := duibi.show(line["hash"]), "epoch/train_loss")) == 3
    assert stored.run_id == line["run_id"] != trained["run_id"]
    assert unfinished("*") == []
    assert statuses(name) == sorted(
        ["FINISHED"] * 2 + ["KILLED" if service is server else "FAILED"]
    )
    assert len(duibi.compare(every_group=True).models) == 2
    for run in (earlier.hash, line["hash"]):
        cli("predict", run, "--text", "好")
