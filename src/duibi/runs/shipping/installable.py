"""What MLflow, or anyone, needs to install in order to run an export."""

import platform
import zipfile
from importlib import import_module, metadata
from pathlib import Path

import yaml
from packaging.requirements import Requirement

from duibi.runs.record import Record
from duibi.runs.shipping.checksums import MLMODEL

_FOR_TORCH = {"pytorch-lightning", "torch", "torchmetrics", "transformers"}
_SHIPPED = {".py", ".pyi", ".yaml", ".html", ".css", ".js", ".typed"}


def write_mlflow_model(folder: Path, record: Record, has_onnx: bool) -> None:
    """MLflow loads it with the installed duibi, and runs no code from the folder."""
    from mlflow.models import Model

    declared = map(Requirement, metadata.requires("duibi") or ())
    names = {each.name for each in declared if each.marker is None}
    names = names - _FOR_TORCH | {"onnxruntime"} if has_onnx else names
    # A local suffix, as in 2.13.0+cpu, names a build that only its maker's index has.
    pins = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(names)]
    (folder / "requirements.txt").write_text("\n".join([*pins, f"./{_wheel(folder)}\n"]), "ascii")
    python = {"python": platform.python_version(), "build_dependencies": ["pip"]}
    python["dependencies"] = ["-r requirements.txt"]
    (folder / "python_env.yaml").write_text(yaml.safe_dump(python), "ascii")
    flavor = {"loader_module": "duibi.runs.shipping.serving", "python_version": python["python"]}
    flavor["env"] = {"virtualenv": "python_env.yaml"}  # type: ignore[assignment]
    model = Model(flavors={"python_function": flavor}, metadata={"duibi.hash": record.hash})
    model.save(folder / MLMODEL)


def _wheel(folder: Path) -> str:
    """This very duibi, since a name in requirements.txt would be looked up in a public index."""
    version = metadata.version("duibi")
    files = {
        "/".join([*package.split("."), *file.relative_to(root).parts]): file.read_bytes()
        for package in ("duibi", "duibi.conf", "duibi.experiments")
        for root in [Path(str(import_module(package).__file__)).parent]
        for file in sorted(root.rglob("*"))
        if file.suffix in _SHIPPED and "benchmarks" not in file.relative_to(root).parts
    }
    about = {
        "METADATA": f"Metadata-Version: 2.4\nName: duibi\nVersion: {version}\nLicense: MIT\n",
        "WHEEL": "Wheel-Version: 1.0\nGenerator: duibi\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nduibi = duibi.cli:run\n",
    }
    info, name = f"duibi-{version}.dist-info", f"duibi-{version}-py3-none-any.whl"
    files |= {f"{info}/{key}": text.encode() for key, text in about.items()}
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{info}/RECORD"]).encode()
    with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
    return name
