import ctypes

import numpy as np

SETTINGS = {"short": 0}

library = None


def load():
    global library
    library = ctypes.CDLL(None)


def move(dst, src):
    assert library
    np.copyto(dst, src)
