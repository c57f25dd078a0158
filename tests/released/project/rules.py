"""A user's layout rules."""


def touching(shape, strides):
    last = 0
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size == 1 or stride == 0:
            continue
        if stride < last:
            return False
        last += (size - 1) * stride
    return True


def apart(shape, strides):
    return all(strides[d] >= shape[d + 1] * strides[d + 1] > 0 for d in range(len(shape) - 1))
