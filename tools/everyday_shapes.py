"""Writes halo, packing, image and fill shapes other than the workloads, as a pattern file."""

import argparse
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike, NDArray

import dmabench
from dmabench import Pattern

_DEVICE_ALIGNMENT = 256


def array(dtype: DTypeLike, *shape: int) -> NDArray:
    """Aligned as a device allocation is. It is never touched, so it takes no memory."""
    size_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size_bytes + _DEVICE_ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % _DEVICE_ALIGNMENT :][:size_bytes].view(dtype).reshape(shape)


def pack(name: str, view: NDArray) -> Pattern:
    return Pattern.from_arrays(array(view.dtype, *view.shape), view, name=name)


def unpack(name: str, view: NDArray) -> Pattern:
    return Pattern.from_arrays(view, array(view.dtype, *view.shape), name=name)


def fill(name: str, view: NDArray, value: object) -> Pattern:
    return Pattern.from_arrays(view, value=value, name=name)


def halos() -> Iterator[Pattern]:
    grid, fields = array("f4", 774, 774, 774), array("f8", 260, 260, 260, 5)
    yield pack("halo-x3-f32-pack", grid[3:-3, 3:-3, 3:6])
    yield unpack("halo-x3-f32-unpack", grid[3:-3, 3:-3, :3])
    yield pack("halo-y3-f32-pack", grid[3:-3, 3:6, 3:-3])
    yield unpack("halo-z3-f32-unpack", grid[:3, 3:-3, 3:-3])
    yield pack("halo-x2-5xf64-pack", fields[2:-2, 2:-2, 2:4])
    yield unpack("halo-x2-5xf64-unpack", fields[2:-2, 2:-2, :2])
    yield pack("interior-f16-pack", array("f2", 402, 402, 402)[1:-1, 1:-1, 1:-1])


def packings() -> Iterator[Pattern]:
    yield pack("rows-37b-pack", array("u1", 4_000_000, 64)[:, :37])
    yield unpack("rows-37b-unpack", array("u1", 4_000_000, 64)[:, :37])
    yield pack("rows-101b-pack", array("u1", 2_000_000, 131)[:, :101])
    yield pack("rows-100b-pack", array("f4", 2_000_000, 32)[:, :25])
    yield pack("rows-7xf16-pack", array("f2", 10_000_000, 8)[:, :7])
    yield pack("blocks-7xf64-pack", array("f8", 3_000_000, 11)[:, :7])
    yield unpack("blocks-7xf64-unpack", array("f8", 3_000_000, 11)[:, :7])
    yield pack("xyz-of-particles-pack", array("f4", 12_000_000, 8)[:, 1:4])
    yield pack("submatrix-f64-pack", array("f8", 6001, 6001)[501:5500, 333:5333])
    yield pack("soa-of-11xf32", array("f4", 4_000_001, 11).T)
    yield pack("query-of-qkv-f16", array("f2", 16, 2048, 3, 32, 80)[:, :, 0].swapaxes(1, 2))


def images() -> Iterator[Pattern]:
    rgb, rgba = array("u1", 24, 1080, 1920, 3), array("u1", 24, 1080, 1920, 4)
    odd, grey = array("u1", 48, 853, 1279, 3), array("u1", 64, 1080, 1920)
    yield pack("rgba-to-rgb", rgba[..., :3])
    yield unpack("rgb-to-rgba", rgba[..., :3])
    yield pack("rgb-to-bgr", rgb[..., ::-1])
    yield pack("bgr-to-planar-rgb", rgb[..., ::-1].transpose(0, 3, 1, 2))
    yield pack("rgb-mirrored", rgb[:, :, ::-1])
    yield pack("rgb-rotated", np.rot90(rgb, axes=(1, 2)))
    yield pack("rgb-halved", rgb[:, ::2, ::2])
    yield pack("rgb-cropped", rgb[:, 101:1000, 333:1700])
    yield pack("rgb-patches", rgb.reshape(24, 90, 12, 160, 12, 3).swapaxes(2, 3))
    yield pack("odd-rgb-to-planes", odd.transpose(0, 3, 1, 2))
    yield unpack("odd-planes-to-rgb", odd.transpose(0, 3, 1, 2))
    yield pack("green-of-rgb", rgb[..., 1])
    yield pack("grey-to-rgb", np.broadcast_to(grey[:24, ..., None], rgb.shape))
    yield pack("bayer-to-planes", grey.reshape(64, 540, 2, 960, 2).transpose(0, 2, 4, 1, 3))
    yield pack("grey-halved", grey[:, ::2, ::2])


def fills() -> Iterator[Pattern]:
    rgba = array("u1", 24, 1080, 1920, 4)
    yield fill("fill-alpha", rgba[..., 3], 255)
    yield fill("fill-rgb-of-rgba", rgba[..., :3], [9, 80, 200])
    yield fill("fill-rgb-box", array("u1", 24, 1080, 1920, 3)[:, 101:1000, 333:1700], [9, 80, 200])
    yield fill("fill-xyz-of-particles", array("f4", 12_000_000, 8)[:, 1:4], [1, 2, 3])
    yield fill("fill-interior-f16", array("f2", 402, 402, 402)[1:-1, 1:-1, 1:-1], 1.5)
    yield fill("fill-halo-x3-f32", array("f4", 774, 774, 774)[3:-3, 3:-3, :3], 1.5)
    yield fill("fill-rows-37b", array("u1", 4_000_000, 64)[:, :37], 7)
    yield fill("fill-7xf32", array("f4", 8_000_000, 7), range(7))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    dmabench.save(parser.parse_args().file, [*halos(), *packings(), *images(), *fills()])
