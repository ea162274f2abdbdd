"""What MLflow, or anyone, needs to install in order to run an export."""

import hashlib
import platform
import zipfile
from importlib import import_module, metadata
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.version import Version

from duibi.checksums import MLMODEL
from duibi.digests import digest_data
from duibi.schema.record import Record

_FOR_TORCH = {"pytorch-lightning", "torch", "torchmetrics", "transformers"}
_SHIPPED = {".py", ".pyi", ".yaml", ".html", ".css", ".js", ".typed"}
_PYTHON_ENV, _CONDA_ENV = "python_env.yaml", "conda.yaml"
_IN_DOCKER = "/opt/ml/model"  # where `mlflow models build-docker` puts the folder


def write_mlflow_model(folder: Path, record: Record, has_onnx: bool) -> None:
    """Makes the folder an MLflow model, which the installed duibi loads. None of its code runs."""
    from mlflow.models import Model

    declared = map(Requirement, metadata.requires("duibi") or ())
    names = {each.name for each in declared if each.marker is None}
    names = names - _FOR_TORCH | {"onnxruntime"} if has_onnx else names
    # A local suffix, as in 2.13.0+cpu, names a build that only its maker's index has.
    pins = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(names)]
    pins.append(f"duibi=={_write_wheel(folder)}")
    # pip takes a file's path from the current folder, but this one from requirements.txt's own.
    (folder / "requirements.txt").write_text("\n".join(["--find-links .", *pins, ""]), "ascii")
    version = platform.python_version()
    python = {"python": version, "build_dependencies": ["pip"]}
    python["dependencies"] = ["-r requirements.txt"]
    # MLflow's image has this file apart from the model, so it cannot name requirements.txt.
    pip = ["--find-links .", f"--find-links {_IN_DOCKER}", *pins]
    conda: dict[str, object] = {"name": "duibi", "channels": ["conda-forge"]}
    conda["dependencies"] = [f"python={version.rpartition('.')[0]}", "pip", {"pip": pip}]
    for name, content in ((_PYTHON_ENV, python), (_CONDA_ENV, conda)):
        (folder / name).write_text(yaml.safe_dump(content, sort_keys=False), "ascii")
    flavor = {
        "loader_module": "duibi.runs.shipping.serving",
        "python_version": version,
        "env": {"conda": _CONDA_ENV, "virtualenv": _PYTHON_ENV},
    }
    model = Model(flavors={"python_function": flavor}, metadata={"duibi.hash": record.hash})
    model.save(folder / MLMODEL)


def _write_wheel(folder: Path) -> str:
    """Packs this duibi as a wheel. Returns its version, which no public index may serve."""
    files = {
        "/".join([*package.split("."), *file.relative_to(root).parts]): file.read_bytes()
        for package in ("duibi", "duibi.conf", "duibi.experiments")
        for root in [Path(str(import_module(package).__file__)).parent]
        for file in sorted(root.rglob("*"))
        if file.suffix in _SHIPPED and "benchmarks" not in file.relative_to(root).parts
    }
    content = digest_data({path: hashlib.sha256(data).hexdigest() for path, data in files.items()})
    version = f"{Version(metadata.version('duibi')).public}+export{content[:12]}"
    about = {
        "METADATA": f"Metadata-Version: 2.4\nName: duibi\nVersion: {version}\nLicense: MIT\n",
        "WHEEL": "Wheel-Version: 1.0\nGenerator: duibi\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nduibi = duibi.cli:run\n",
    }
    info, name = f"duibi-{version}.dist-info", f"duibi-{version}-py3-none-any.whl"
    files |= {f"{info}/{key}": text.encode() for key, text in about.items()}
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{info}/RECORD"]).encode()
    with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
    return version
