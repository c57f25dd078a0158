"""A layout rule with a bug, and the same rule mended."""


def accepts(shape, strides):
    last = 0  # the highest offset of the axes seen so far
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size == 1 or stride == 0:
            continue
        if stride < last:
            return False
        last += (size - 1) * stride
    return True


def mended(shape, strides):
    last = 0
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size == 1 or stride == 0:
            continue
        if stride <= last:
            return False
        last += (size - 1) * stride
    return True
