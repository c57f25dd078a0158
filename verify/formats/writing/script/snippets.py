"""The helpers that a script carries, as text."""

VIEW = """
def view(flat, shape, strides, offset=0):
    step = flat.itemsize
    return np.ndarray(shape, flat.dtype, flat, offset * step, [s * step for s in strides])
"""
# What `targets/guards.py` does to an input, in a form that can be read in a bug report.
GUARDED = """
def place(flat, poison, shape, strides, offset, side):
    "A view whose storage has an unreadable page at that side, and poison at the other."
    gap, size = 1 << 20, (flat.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    pages = mmap.mmap(-1, gap + size + gap)
    memory = np.frombuffer(pages, np.uint8)[gap:-gap]
    memory[:] = poison
    for at in (memory.ctypes.data - gap, memory.ctypes.data + size):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(at), ctypes.c_size_t(gap), 0)
    start = gap + (size - flat.nbytes if side == "end" else 0)
    layout = offset * flat.itemsize, [s * flat.itemsize for s in strides]
    x = np.ndarray(shape, flat.dtype, np.frombuffer(pages, flat.dtype, flat.size, start), *layout)
    if side == "start" and 0 < x.size < flat.size:  # poison stays wherever the view skips
        x[...] = np.ndarray(shape, flat.dtype, flat, *layout)
    else:
        x.base[:] = flat
    watched.append((memory, memory.tobytes()))
    return x


watched = []
faulthandler.enable(sys.__stderr__)
"""
AS_TORCH = """
def tensor(flat, poison, shape, strides, offset, side):
    raw = flat if flat.is_complex() else flat.view(getattr(torch, f"int{8 * flat.element_size()}"))
    host = torch.from_numpy(place(raw.numpy(), poison, shape, strides, offset, side).base)
    copies.append((host, host.to(DEVICE)))
    offset += sum((n - 1) * s for n, s in zip(shape, strides) if s < 0 and 0 not in shape)
    x = copies[-1][1].view(flat.dtype).as_strided(shape, [abs(s) for s in strides], offset)
    backward = [d for d, s in enumerate(strides) if s < 0 and shape[d] > 1]
    return x.view(raw.dtype).flip(backward).view(x.dtype) if backward else x


copies = []
"""
FILL = """
def fill(count, seed, low, high):  # SplitMix64; floats if `low` is one
    u = np.uint64
    z = (np.arange(count, dtype=u) + u((seed * 2**32 + 1) % 2**64)) * u(0x9E3779B97F4A7C15)
    z = (z ^ z >> u(30)) * u(0xBF58476D1CE4E5B9)
    z = (z ^ z >> u(27)) * u(0x94D049BB133111EB)
    z = (z ^ z >> u(31)).tolist()
    if isinstance(low, float):
        return [low + (v >> 11) * 2.0**-53 * (high - low) for v in z]
    return [low + v % (high - low) for v in z]
"""
CHECK = """
def right(value, want):  # None: anything. [low, high]: legal rounding. "any": colliding stores.
    if isinstance(want, dict):
        return any(right(value, one) for one in want["any"])
    if isinstance(want, list):
        return want[0] <= value <= want[1]
    return want is None or repr(value) == repr(want)


def check(name, got, dtype, shape, want):
    form = str(got.dtype).split(".")[-1], list(got.shape)
    assert form == (dtype, shape), f"{name} is {form}, expected {(dtype, shape)}"
    for at, (value, one) in enumerate(zip(got.reshape(-1).tolist(), want)):
        assert right(value, one), f"mismatch: {name}, element {at}, is {value}, expected {one}"
"""


COMPLEX_CHECK = CHECK.replace(
    "    if isinstance(want, dict):\n",
    """    if isinstance(want, dict) and "real" in want:
        return right(value.real, want["real"]) and right(value.imag, want["imag"])
    if isinstance(want, dict):
""",
)
FRESH = """
def check_fresh(name, got, inputs):
    if isinstance(got, np.ndarray) and got.size:
        shared = any(np.may_share_memory(got, x.base) for x in inputs)
        assert not shared, f"mismatch: {name} is a view of an input"
        assert got.flags.c_contiguous, f"mismatch: {name} has byte strides {got.strides}"
"""
TORCH_FRESH = """
def check_fresh(name, got, inputs, right):
    if got.numel():
        homes = [x.untyped_storage().data_ptr() for x in inputs]
        assert got.untyped_storage().data_ptr() not in homes, f"mismatch: {name} is a view"
        same = all(n == 1 or a == b for n, a, b in zip(got.shape, got.stride(), right.stride()))
        assert same, f"mismatch: {name} has strides {got.stride()}, expected {right.stride()}"
"""
TAKEN = """
def taken(**attrs):  # those that the kernel has a parameter for
    known = inspect.signature(kernel, follow_wrapped=False).parameters
    every = any(one.kind == one.VAR_KEYWORD for one in known.values())
    return {name: value for name, value in attrs.items() if every or name in known}
"""
CALL = """
def call(implied, *ways):  # the first way that the kernel's signature takes, or else the last
    for args, attrs in ways[:-1]:
        with contextlib.suppress(TypeError, ValueError):
            signature = inspect.signature(kernel)
            names = signature.parameters
            attrs = {k: v for k, v in attrs.items() if k not in implied or k in names}
            if set(signature.bind(*args, **attrs).arguments) - {"args", "kwargs"}:
                break
    else:
        args, attrs = ways[-1]
    return kernel(*args, **attrs)
"""
WRAPPED = """
def wrapped(index, size):  # ATen takes no negative index here
    flat = index.as_strided([index.untyped_storage().nbytes() // index.element_size()], [1], 0)
    flat = torch.where(flat < 0, flat + size, flat)
    return flat.as_strided(index.shape, index.stride(), index.storage_offset())
"""
TRITON_DEVICE = """
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
os.environ["TRITON_INTERPRET"] = "0" if DEVICE == "cuda" else "1"
print("the kernels run on", DEVICE, flush=True)
"""
STAND_IN = """
if not importlib.util.find_spec("strideproof"):  # the kernel's file may declare its op too
    form = unittest.mock.Mock(op=lambda **parts: lambda f: unittest.mock.Mock(reference=f))
    sys.modules["strideproof"] = unittest.mock.Mock(ops=form)
    sys.modules["strideproof.ops"] = form
"""
