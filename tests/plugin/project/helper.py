import numpy as np

SETTINGS = {"short": 0}


def move(dst, src):
    np.copyto(dst, src)
