"""The planner's numbers that depend on the GPU model, or were fitted on it.

They affect speed only. What the kernel source fixes, such as the 32-byte sector, is not here.
docs/kernels.md explains the words that describe tiles.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TileWeights:
    """The weight of each term in a tile's estimated time. Only their ratios matter.

    device/tile_costs.py computes the terms, and tools/fit_tile_costs.py fits the weights.
    """

    slots: float  # 16-byte loads that the threads have room for, per payload byte
    narrow_slots: float  # the same, scaled by the elements in each
    shifted_slots: float  # the same again, where the source is misaligned
    idle_threads: float  # the share of a multiprocessor's threads that no block uses
    few_blocks: float  # few resident blocks, which cannot hide each other's barriers
    few_rounds: float  # a block's set-up, spread over few rounds of loads
    crowded_l1: float  # shared memory that leaves too little L1
    src_lines: float  # cache lines that the loads touch
    short_strips: float  # load instructions spent on short strips
    src_stretches: float  # separate contiguous stretches of the source
    distant_src_stretches: float  # the same, scaled by the wait until the next one is read
    dst_stretches: float  # separate contiguous stretches of the destination
    misaligned_dst_stretches: float  # those that start inside a cache line
    run_ends: float  # ends of destination runs that need stores under 16 bytes
    split_sectors: float  # sectors that two blocks each write part of
    narrow_split_sectors: float  # the same, scaled by how narrow the elements are
    overlap: float  # elements loaded twice, by overlapping tiles
    short_bulk_stores: float  # bulk stores under `Tuning.long_bulk_bytes`
    bulk_stores: float  # the number of bulk stores
    conflicts: float  # bank conflicts in shared memory
    conflicts_beside_stores: float  # the same, where threads also read it back to store it


@dataclass(frozen=True, kw_only=True, eq=False)  # hashing every field would slow planning down
class Tuning:
    """Everything that the fused kernels' planner assumes about one GPU model."""

    # The hardware.
    multiprocessors: int
    line_bytes: int  # of a cache line
    shared_banks: int  # of 4 bytes each
    sm_shared_bytes: int  # shared memory on one multiprocessor
    sm_roomy_shared_bytes: int  # using more than this leaves too little L1 for loads in flight
    sm_max_blocks: int  # resident on one multiprocessor
    block_reserved_bytes: int  # shared memory that the driver takes for each block
    l2_resident_bytes: int  # a destination this small stays in L2, and needs no prefetch
    l2_window_bytes: int  # a loaded line stays in L2 while about this much is moved

    # Threads in a block, for each kernel. Multiples of 32.
    element_threads: int
    gather_threads: int
    interleave_threads: int
    many_threads: int
    row_copy_threads: int
    row_fill_threads: int  # at least 64; smaller blocks finish faster than they can be started
    tile_usual_threads: int  # a tile that needs more is loaded in rounds, if it can be
    tile_max_threads: int
    transpose_threads: int

    # Loads that a thread issues before its first store.
    in_flight: int
    element_in_flight_bytes: int  # at least 16; more scatters the accesses over too many pages
    transpose_in_flight: int  # enough for the largest tile, where its rows are misaligned

    # A transfer to or from host memory. A few large blocks fill the link, and leave the other
    # multiprocessors to the program's own kernels.
    upload_in_flight_bytes: int  # over all its blocks: the link's rate times its latency, and more
    download_in_flight_bytes: int  # more stores than this queue up, and delay other kernels' too
    link_threads: int  # in each block
    brief_link_bytes: int  # a transfer this small ends too soon to hold other kernels up
    max_link_blocks: int | None = None  # the user's cap

    # Which kernel a transfer gets. A unit is the widest access that is aligned everywhere.
    short_chunk_units: int  # chunks up to this long go to elements.cu, and not to rows.cu
    packed_chunk_units: int  # the same, where the destination has no gaps
    splice_below_unit_bytes: int  # with narrower units, splicing beats elements.cu
    splice_below_chunk_bytes: int  # the ends of longer chunks cost less than splicing does
    tile_below_chunk_bytes: int  # longer chunks are fast enough without tiles
    min_tile_bytes: int  # a smaller tile does not repay its block's set-up
    max_channels: int  # for interleave.cu, which keeps a vector of each in registers
    gather_below_stride_chunks: int  # at a longer source stride, more loads only touch more pages
    gather_max_slots_per_payload: float  # beyond this, too many of gather.cu's threads are idle
    max_batched_copy_bytes: int  # `copy_many` gives a larger copy a launch of its own
    max_batched_sparse_link_bytes: int  # the same, for short chunks to or from the host

    # Up to these payloads, a kernel's set-up counts for more than its speed once it is under way.
    single_unit_bytes: int  # a thread of elements.cu moves just one unit
    tiny_units: int  # elements.cu, which has the least, beats rows.cu
    small_bytes: int  # the other kernels beat tiles.cu
    small_narrow_bytes: int  # the same, where they would make narrow or partial accesses

    # Transfers by index list. A load waits for its index, so it takes more to be in flight.
    indexed_threads: int  # in a block of elements.cu
    indexed_in_flight_bytes: int  # for each thread, in at most `in_flight` loads; at least 16
    indexed_link_blocks: int  # the grid of a transfer to or from the host

    # The tiles of transpose.cu.
    one_wave_bytes: int  # up to this payload, all its blocks can be resident at once,
    one_wave_in_flight: int  # if they save registers with only this many loads a thread
    transpose_tile_bytes: tuple[int, int]  # the least and the most
    transpose_two_line_tile_bytes: int  # from this size, a tile's rows are two cache lines long
    transpose_max_row_bytes: int

    # Rows this long are laid out from a sector boundary. In shorter ones, the idle threads that
    # this needs cost more than sectors split between warps.
    sector_aligned_row_bytes: int  # in rows.cu
    sector_aligned_gather_bytes: int  # in gather.cu

    # Tiles.
    searches_tiles: bool = True  # which takes milliseconds; otherwise plans may be provisional
    run_targets_bytes: tuple[int, ...]  # the lengths of runs to try, in rising order
    max_strip_bytes: int
    max_folded_run_bytes: int
    fold_below_axis_bytes: int  # the ragged ends of a longer axis cost too little to fold it
    narrow_element_rounds: int  # the most rounds of loads, for elements of 1 or 2 bytes
    sm_tile_threads: int  # resident on a multiprocessor, as tiles.cu's registers allow
    sm_tile_threads_in_rounds: int  # the same, when it is compiled with the loop over rounds
    long_stretch_bytes: int  # a contiguous stretch this long runs at full speed
    long_bulk_bytes: int  # and so does a bulk store this long
    aligned_fetch_bytes: int  # that a load asks L2 to fetch: 0, 128 or 256
    misaligned_fetch_bytes: int  # the same, where the source is not aligned to 16
    shortlist_length: int  # counting bank conflicts is slow, so only this many shapes have it done
    tile_weights: TileWeights


H200 = Tuning(
    multiprocessors=132,
    line_bytes=128,
    shared_banks=32,
    sm_shared_bytes=228 << 10,
    sm_roomy_shared_bytes=160 << 10,
    sm_max_blocks=32,
    block_reserved_bytes=1 << 10,
    l2_resident_bytes=16 << 20,
    l2_window_bytes=8 << 20,
    element_threads=256,
    gather_threads=128,
    interleave_threads=64,
    many_threads=256,
    row_copy_threads=128,
    row_fill_threads=256,
    tile_usual_threads=288,
    tile_max_threads=512,
    transpose_threads=256,
    in_flight=4,
    transpose_in_flight=5,
    element_in_flight_bytes=16,
    upload_in_flight_bytes=256 << 10,
    download_in_flight_bytes=128 << 10,
    link_threads=1024,
    brief_link_bytes=2 << 20,
    short_chunk_units=8,
    packed_chunk_units=80,
    splice_below_unit_bytes=4,
    splice_below_chunk_bytes=768,
    tile_below_chunk_bytes=256,
    min_tile_bytes=1024,
    max_channels=8,
    gather_below_stride_chunks=16,
    gather_max_slots_per_payload=2,
    max_batched_copy_bytes=64 << 20,
    max_batched_sparse_link_bytes=256 << 10,
    single_unit_bytes=768 << 10,
    tiny_units=1 << 19,
    small_bytes=24 << 20,
    small_narrow_bytes=7 << 20,
    indexed_threads=128,
    indexed_in_flight_bytes=32,
    indexed_link_blocks=8,
    one_wave_bytes=9 << 20,
    one_wave_in_flight=2,
    transpose_tile_bytes=(2 << 10, 16 << 10),
    transpose_two_line_tile_bytes=8 << 10,
    transpose_max_row_bytes=512,
    sector_aligned_row_bytes=128,
    sector_aligned_gather_bytes=1024,
    run_targets_bytes=(32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 2048, 4096, 8192, 16384),
    max_strip_bytes=1024,
    max_folded_run_bytes=1024,
    fold_below_axis_bytes=8192,
    narrow_element_rounds=3,
    sm_tile_threads=1280,
    sm_tile_threads_in_rounds=1024,
    long_stretch_bytes=1024,
    long_bulk_bytes=1024,
    aligned_fetch_bytes=256,
    misaligned_fetch_bytes=128,
    shortlist_length=12,
    tile_weights=TileWeights(
        slots=0.041,
        narrow_slots=0.062,
        shifted_slots=0.036,
        idle_threads=0.161,
        few_blocks=0.119,
        few_rounds=0.041,
        crowded_l1=0.11,
        src_lines=0.048,
        short_strips=0.002,
        src_stretches=0.071,
        distant_src_stretches=0.044,
        dst_stretches=0.062,
        misaligned_dst_stretches=0.015,
        run_ends=0.378,
        split_sectors=0.328,
        narrow_split_sectors=0.206,
        overlap=0.11,
        short_bulk_stores=0.044,
        bulk_stores=0.02,
        conflicts=0.018,
        conflicts_beside_stores=0.03,
    ),
)
