"""What a run was made with, beside its hash: code, libraries and hardware."""

from typing import Any

from pydantic import BaseModel

from duibi.schema.checked import flatten


class Environment(BaseModel):
    duibi: str
    code: str
    user_code: dict[str, str]  # a digest for each file
    git_commit: str | None
    python: str
    platform: str
    libraries: dict[str, str]
    device: str
    device_name: str
    precision: str
    threads: int
    compile: bool = False
    processes: int = 1
    request: str  # a digest of the machine, and of the runtime settings as given

    def essentials(self) -> dict[str, Any]:
        """What must be equal for a finished run to be reused."""
        return flatten(
            self.model_dump(
                include={"code", "user_code", "libraries", "precision", "compile", "processes"}
            )
        )
