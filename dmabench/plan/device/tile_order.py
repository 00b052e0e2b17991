"""The order in which a grid's blocks take their tiles."""

from dmabench.plan.device.tile_shapes import Tile

LONG_SWEEP_BYTES = 4 << 20  # about what all the blocks that run at once have loaded
_MUCH_SHORTER = 32


def sweep_bytes(tile: Tile, axis: int | None) -> int:
    """What is moved before the grid steps on from this axis."""
    return 0 if axis is None else tile.grid[axis].length * tile.size_bytes


def leading_axes(tile: Tile) -> list[int | None]:
    """The two along which the runs are cut, fastest first. None stands for runs that are whole.

    The destination's goes first, since partly written sectors must be completed soon; unless its
    sweep is so long that the source's lines would leave L2 before the next tile wants them.
    """
    dst = _next_along(tile, tile.lattice.dst_chain, [])
    src = _next_along(tile, tile.lattice.src_chain, [dst])
    longest_bytes = max(LONG_SWEEP_BYTES, _MUCH_SHORTER * sweep_bytes(tile, src))
    return [src, dst] if sweep_bytes(tile, dst) > longest_bytes else [dst, src]


def grid_order(tile: Tile) -> list[int | None]:
    """After the leading axes, whichever side has the shorter stretch so far is continued."""
    lattice, order = tile.lattice, leading_axes(tile)
    while True:
        stretches = {}
        if (k := _next_along(tile, lattice.dst_chain, order)) is not None:
            stretches[k] = abs(tile.grid[k].dst_stride)
        if (k := _next_along(tile, lattice.src_chain, order)) is not None:
            stretches[k] = min(abs(tile.grid[k].src_stride), stretches.get(k, 1 << 64))
        if not stretches:
            return order + [k for k in range(len(tile.grid)) if k not in order]
        order.append(min(stretches, key=stretches.__getitem__))


def _next_along(tile: Tile, chain: tuple[int, ...], taken: list[int | None]) -> int | None:
    return next((k for k in chain if tile.grid[k].length > 1 and k not in taken), None)
