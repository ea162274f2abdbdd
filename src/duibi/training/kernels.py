"""Whether a build of torch can run on an NVIDIA card. It needs no torch itself."""

import re
from collections.abc import Sequence

type Capability = tuple[int, ...]  # such as (7, 5)


def missing_kernels(card: str, capability: Capability, architectures: Sequence[str]) -> str | None:
    """Why a build for `architectures`, as in `torch.cuda.get_arch_list()`, cannot use the card.

    Machine code (sm) runs on later cards of its own generation, and PTX (compute) on any later one.
    """
    found = (re.match(r"(sm|compute)_(\d+)(\d)", name) for name in architectures)
    built = [(match[1], (int(match[2]), int(match[3]))) for match in found if match]
    if not (built and capability) or any(
        least <= capability and (kind == "compute" or least[0] == capability[0])
        for kind, least in built
    ):
        return None
    is_old = capability < min(least for _, least in built)
    return (
        f"This build of torch has no kernels for the {card} (compute capability "
        f"{'.'.join(map(str, capability))}). Install torch's build for "
        f"{'CUDA 12.6' if is_old else 'the newest CUDA'}, as pytorch.org/get-started/locally "
        "shows, or give runtime.devices=cpu."
    )
