"""The emulated machine, as AMD's kernel driver would describe it in sysfs: a CPU and two GPUs."""

import os

# Each architecture's number in the driver, and the PCI id of a card that has it.
ARCHITECTURES = {"gfx942": (90402, 0x74A1), "gfx90a": (90010, 0x740F)}
GPU_NODES = (1, 2)
GPU_MEMORY_BYTES = 16 << 30

_CPU_NODE = 0
_PCIE, _XGMI = 2, 11
_SYSTEM_MEMORY, _MEMORY_THAT_THE_HOST_CAN_MAP = 0, 1
_GPU_DATA_CACHE = 0b1001
_AQL_DOORBELLS, _ECC, _SHARED_VIRTUAL_MEMORY, _DEBUG_FIRMWARE = 2 << 12, 1 << 26, 1 << 27, 1 << 29
# AMD's blit kernels size their grids by this, and an interpreter gains nothing from large ones.
_COMPUTE_UNITS = 4


def topology_files(architecture):
    """The text of each file, by its path within the topology's folder."""
    files = {
        "generation_id": "1\n",
        "system_properties": _properties(platform_oem=0, platform_id=0, platform_rev=0),
    }
    nodes = {_CPU_NODE: _cpu_files()} | {node: _gpu_files(node, architecture) for node in GPU_NODES}
    for node, own in nodes.items():
        files |= {f"nodes/{node}/{path}": text for path, text in (own | _link_files(node)).items()}
    return files


def _properties(**values):
    return "".join(f"{name} {value}\n" for name, value in values.items())


def _cpu_files():
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "gpu_id": "0\n",
        "properties": _properties(
            cpu_cores_count=1, simd_count=0, mem_banks_count=1, io_links_count=len(GPU_NODES)
        ),
        "mem_banks/0/properties": _properties(heap_type=_SYSTEM_MEMORY, size_in_bytes=memory_bytes),
    }


def _gpu_files(node, architecture):
    version, pci_id = ARCHITECTURES[architecture]
    first_processor = (1 << 31) + (node << 12)
    caches = {
        f"caches/{level - 1}/properties": _properties(
            processor_id_low=first_processor,
            level=level,
            size=kibibytes,
            cache_line_size=128,
            type=_GPU_DATA_CACHE,
            sibling_map=",".join("1" * _COMPUTE_UNITS),
        )
        for level, kibibytes in ((1, 32), (2, 4096))
    }
    properties = _properties(
        cpu_cores_count=0,
        simd_count=4 * _COMPUTE_UNITS,
        mem_banks_count=1,
        caches_count=len(caches),
        io_links_count=len(GPU_NODES),
        simd_id_base=first_processor,
        max_waves_per_simd=8,
        lds_size_in_kb=64,
        wave_front_size=64,
        array_count=1,
        simd_arrays_per_engine=1,
        cu_per_simd_array=_COMPUTE_UNITS,
        simd_per_cu=4,
        max_slots_scratch_cu=32,
        gfx_target_version=version,
        vendor_id=0x1002,
        device_id=pci_id,
        location_id=(0xE0 + node) << 8,
        drm_render_minor=127 + node,
        hive_id=1,
        unique_id=node,
        num_sdma_engines=2,
        num_sdma_xgmi_engines=2,
        num_sdma_queues_per_engine=8,
        num_cp_queues=24,
        num_xcc=1,
        max_engine_clk_fcompute=2100,
        fw_version=150,
        sdma_fw_version=19,
        capability=_AQL_DOORBELLS | _ECC | _SHARED_VIRTUAL_MEMORY | _DEBUG_FIRMWARE,
    )
    memory = _properties(
        heap_type=_MEMORY_THAT_THE_HOST_CAN_MAP,
        size_in_bytes=GPU_MEMORY_BYTES,
        width=8192,
        mem_clk_max=1300,
    )
    return caches | {
        "gpu_id": f"{1000 + node}\n",
        "name": f"{architecture}\n",
        "properties": properties,
        "mem_banks/0/properties": memory,
    }


def _link_files(node):
    others = [other for other in (_CPU_NODE, *GPU_NODES) if other != node]
    return {
        f"io_links/{number}/properties": _properties(
            type=_PCIE if _CPU_NODE in (node, other) else _XGMI,
            node_from=node,
            node_to=other,
            weight=20 if _CPU_NODE in (node, other) else 15,
            max_bandwidth=64000,
            flags=1,
        )
        for number, other in enumerate(others)
    }
