"""The order in which a grid's blocks take their tiles. docs/kernels.md has the reasons."""

from dmabench.plan.device.tile_shapes import Tile


def grid_order(tile: Tile) -> dict[int, int]:
    """The axes with several tiles, fastest first, and the bytes moved for each step along them."""
    waiting = [k for k, axis in enumerate(tile.grid) if axis.length > 1]
    order, moved_bytes = {}, tile.size_bytes
    while waiting:
        k = _next_axis(tile, waiting, tile.lattice.tuning.l2_window_bytes // moved_bytes)
        waiting.remove(k)
        order[k] = moved_bytes
        moved_bytes *= tile.grid[k].length
    return order


def _next_axis(tile: Tile, waiting: list[int], steps_in_window: int) -> int:
    """The next axis of the destination, unless the source's lines would leave L2 meanwhile."""
    grid, dst, long_bytes = tile.grid, waiting[0], tile.lattice.tuning.long_stretch_bytes
    src, *later_src = [k for k in tile.lattice.src_chain if k in waiting] or [dst]
    if abs(grid[src].src_stride) >= long_bytes:
        return dst
    dst_is_long = abs(grid[dst].dst_stride) >= long_bytes
    if src != dst:
        src_can_wait = grid[dst].length <= steps_in_window
        dst_can_wait = dst_is_long or grid[src].length < grid[dst].length
        return src if dst_can_wait and not src_can_wait else dst
    if dst_is_long and later_src and later_src[0] != (beyond := waiting[1]):
        src_stays_shorter = abs(grid[later_src[0]].src_stride) < abs(grid[beyond].dst_stride)
        if src_stays_shorter and grid[beyond].length <= steps_in_window:
            return beyond
    return dst
