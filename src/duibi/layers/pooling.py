from torch import Tensor

from duibi.layers.batch import Grid


def max_pool(states: Tensor, grid: Grid) -> Tensor:
    """(tokens, width) -> (rows, width)"""
    # Padding repeats the row's own first token, so it needs no mask to stay out of a maximum.
    return grid.pad(states).max(dim=1).values


def mean_pool(states: Tensor, grid: Grid) -> Tensor:
    return (grid.pad(states.float()) * grid.mask[..., None]).sum(dim=1) / grid.lengths.clamp(min=1)
