"""HIP arrays with no GPU: the tests' runtime stands in for one."""

from contextlib import contextmanager

import numpy as np
from support import device_of

from dmabench.backends.allocation import host_bytes

DLPACK_ROCM = 10


class OnDevice(np.ndarray):
    """A DLPack array on HIP. That runtime's device memory is the host's, so NumPy makes views."""

    told_stream = None

    def __dlpack_device__(self):
        return DLPACK_ROCM, 0

    def __dlpack__(self, *, stream, max_version):
        self.told_stream = stream
        return np.asarray(self).__dlpack__(max_version=max_version)


class Gpu:
    def __init__(self, owner):
        self.owner, self.device = owner, owner.enter_context(device_of("emulated"))
        self.synchronize = self.device.synchronize
        self.stream = owner.enter_context(self.device.new_stream())

    def array(self, content, memory="device"):
        block = self.owner.enter_context(self.device.allocate(content.nbytes, memory))
        placed = host_bytes(block.address, content.nbytes).view(content.dtype)
        placed = placed.reshape(content.shape)
        placed[...] = content
        return placed.view(OnDevice) if memory == "device" else placed

    def count_launches(self, monkeypatch):
        """A list that gets the kernel and the grid of each launch that is prepared from now on."""
        launches, real = [], self.device.launch

        def launch(kernel, blocks, *rest):
            launches.append((kernel, blocks))
            return real(kernel, blocks, *rest)

        monkeypatch.setattr(self.device, "launch", launch)
        return launches

    @contextmanager
    def capture(self):
        """In the strict mode, which is PyTorch's default. `replay` then launches and waits."""
        from rocm.bindings import hip

        strict = hip.hipStreamCaptureMode.hipStreamCaptureModeGlobal
        hip.hipStreamBeginCapture(self.stream.handle, strict)
        try:
            yield self.stream.handle
        finally:
            _, graph = hip.hipStreamEndCapture(self.stream.handle)
        _, runnable = hip.hipGraphInstantiateWithFlags(graph, 0)
        self.replay = lambda: (hip.hipGraphLaunch(runnable, self.stream.handle), self.synchronize())
