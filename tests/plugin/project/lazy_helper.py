import helper

SHORT = 0


def move(dst, src):
    helper.move(dst[SHORT:], src[SHORT:])
