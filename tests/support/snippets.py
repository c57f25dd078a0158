"""Bodies of `f(a, b)` in ordinary Python, on which an interpreter could go wrong.

Those in `FOLLOWED` must be proved to give what Python gives. The others may be `unknown`.
"""

# ruff: noqa: E501

import textwrap

PRELUDE = """\
import bisect, collections, contextlib, copy, ctypes, dataclasses, decimal, enum, fractions
import functools, heapq, itertools, json, logging, math, numbers, operator, random, re, struct
import types, typing, warnings
import numpy as np

INTS, SEEN, LIMITS, KINDS = (int, np.integer), [], {"low": 1}, {0: 5, 1: 6, True: 7}
COUNTER = itertools.count()

class Kind(enum.IntEnum):
    ONE = 1
    TWO = 2

class Plain:
    scale = 2
    def __init__(self, n): self.__n = n
    @property
    def n(self): return self.__n * self.scale
    def __eq__(self, other): return self.n % 3 == other
    def __lt__(self, other): return self.n > other.n
    def __bool__(self): return self.n > 2
    def __add__(self, other): return Plain(self.__n + other)
    def __call__(self, x): return x + self.n
    @classmethod
    def of(cls, n): return cls(n + 1)

class Child(Plain):
    scale = 3
    def __init__(self, n): super().__init__(n - 1)

@dataclasses.dataclass(order=True)
class Axis:
    stride: int
    size: int = 1
    notes: list = dataclasses.field(default_factory=list)
    def __post_init__(self): self.reach = self.stride * 2

@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    n: int

class Pair(typing.NamedTuple):
    x: int
    y: int = 4

class Size(int):
    def __add__(self, other): return 0

class Missing(LookupError): ...

def remembers(x, seen=[]):
    seen.append(x)
    return len(seen) > 10**6

@functools.lru_cache
def doubled(n): return 2 * n

@functools.singledispatch
def dispatched(x): return 0
dispatched.register(int, lambda x: x)

def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        logging.getLogger(__name__).debug("called with %s", args)
        return function(*args, **keywords)
    return wrapper

@logged
def less(x, y=1, *, by=1): return x - y * by

@functools.cache
def boxed(n): return [n]

class AlwaysEqual(type):
    def __eq__(cls, other): return True
    __hash__ = type.__hash__

class Anything(metaclass=AlwaysEqual): ...

def countdown(n):
    while n > 0:
        yield n
        n -= 1

"""


def _bodies(text):
    """One a line, with `¶` for a line break."""
    return [line.replace("¶", "\n") for line in text.strip().splitlines()]


def source(body):
    return f"{PRELUDE}def f(a, b):\n{textwrap.indent(body, '  ')}\n"


_MERGING = """
xs = [0]; ys = xs¶if a > 1: ys.append(b)¶return len(xs) + xs[-1]
xs = [1, 2]; ys = xs if a > b else [3, 4]¶ys[0] = 9¶xs += [a]¶return sum(xs) + len(ys)
t = 0¶for i in range(4):¶  if i == a: continue¶  if i > b: break¶  t += i¶else: t += 50¶return t
for i in range(3):¶  for j in range(3):¶    if j > a: break¶    if i + j == b: return i¶return -1
k = 1¶g = (k * x for x in (a, b))¶k = 5¶return sum(g)
t = 1¶for x, y in zip((t + v for v in (a, b, 2)), (1, 2, 3)): t += x * y¶return t
x = 7¶ys = [x for x in (a, b) if x]¶return x + 10 * len(ys)
return (a and b) + 10 * (a or b) + 100 * (0 < a <= b)
n = 0¶def up(by):¶  nonlocal n¶  n += by¶  return n > 2¶any(up(x) for x in (a, b, 1))¶return n
seen = []¶all(seen.append(x) or x for x in (a, b, 1))¶return len(seen)
return [i for _, i in sorted([(a, 0), (b, 1), (1, 2)], key=lambda p: p[0], reverse=True)][0]
return max([(a, 0), (b, 1)], key=lambda p: p[0])[1] + min(float('inf'), a, b)
n = 0¶while a > 0:¶  a -= 1¶  if a == b: break¶  n += 1¶else: n += 20¶return n
v = None if a else 'x' if b else 3¶return (v is None) + 2 * (v == 'x') + 4 * (v in (3, 4))
return next((i for i in range(3) if (w := i * a) > b), -1) + w + (a in range(3, 0, -2))
d = {'n': 0}¶if a: d['n'] += b¶if b: d['m'] = 1¶return d['n'] + 10 * len(d) + (5, 6, 7, 8)[a]
i = 0¶for x in (1, 2):¶  if x > a: break¶  i = x¶return 10 * i + x
xs, o = [0], Axis(0)¶if a > 1:¶  try: xs[0] = o.size = b¶  except KeyError: pass¶return xs[0] + o.size
"""
_TYPES = """
v = True if a > 1 else 1¶return (v is True) + 2 * isinstance(v, bool) + 4 * ((a, b) < (b, 1))
return np.isscalar(a) + 2 * isinstance(a, INTS) + 4 * isinstance(a > b, numbers.Integral)
return (type(a) is int) + 2 * (type(a > b) is bool) + 4 * (a.__class__ == int) + callable(a)
return hasattr(a, 'denominator') + 2 * hasattr(a, '__len__') + getattr(a, 'value', b)
return (type(a).__name__ == 'int') + 2 * isinstance(np.sum([a, b]), int) + issubclass(type(a), int)
match a, b:¶  case (0, _): return 1¶  case (int(n), 1 | 2) if n > 1: return n¶  case _: return 9
return (a == Kind.TWO) + a * Kind.TWO + (a is None) + ((a > b) is False) + (a == '1')
"""
_ERRORS = """
try: return a // b¶except ZeroDivisionError: return 9
try: return (1, 2)[a] + KINDS[b]¶except LookupError: return 9
try:¶  if a > b: raise Missing(f'{a}')¶except KeyError: return 1¶except Missing: return 2¶return 3
try: return 1 << a¶except ValueError: return [1, 2].index(2)
try: return [1, 2].index(a)¶except Exception: return 7
try: import no_such_module¶except ImportError: return a¶return b
"""
_OBJECTS = """
return Plain(a).n + Child.of(b).n + (Plain(a) == b) + 2 * (b != Plain(a)) + bool(Plain(b))
return sorted([Plain(a), Plain(b)])[0].n + (Plain(a) + b)(1) + 100 * (b in [Plain(a)])
x = Axis(a, b)¶if a > b: x.size += 1; x.notes.append(a)¶return x.size + x.reach + len(x.notes)
return min(Axis(a), Axis(b, 0)).size + dataclasses.replace(Frozen(a), n=b).n + (Frozen(a) == Frozen(b))
x, y = Pair(a)._replace(y=b)¶return x - y + (Pair(a) > Pair(b, a))
o = types.SimpleNamespace(n=a)¶o.n -= b¶return o.n + LIMITS['low']
return doubled(a) + less(a, by=b) + functools.partial(less, y=b)(a) + sum(countdown(a))
return sorted(range(2), key=(a, b).__getitem__)[0] + min({0: a, 1: b}, key={0: b, 1: a}.get)
return (boxed(1) is boxed(1)) + boxed(2)[0] * a
from math import prod as product¶import os.path¶return product((a, b))
xs = [a, [b]]¶ys = copy.copy(xs)¶ys[1].append(1)¶ys[0] = 0¶return xs[0] + len(xs[1])
"""
_KEYS_AND_TEXT = """
return KINDS.get(a, 1) + (a in KINDS) + 2 * ((a > b) in {1}) + 4 * ((a, b) in {(1, 2), (0, 0)})
return len({a, b, 1}) + 10 * (len(set([a, b])) == 2) + 100 * ({a, b} == {1, 2})
return sorted({a, b})[-1] + 10 * ({a} < {b, 1}) + 20 * (frozenset((a, b)) != {0}) + (2 in {a, b})
return sum(x * a for x in {8, 0, 16}) + sorted({3, 1})[0]
texts = f'{a:>4} {b!r}', str(a), '%d' % a, '{}'.format(b)¶logging.debug(texts)¶return a
"""
_NUMBERS = """
return (a < 0.5) + 2 * (a == 2.0) + 4 * (b >= -1.5) + math.ceil((a + 3) / 2) + round(b)
return a.bit_length() + (a & -2) + (b >> 1) + (~a ^ 3) + a**2 + pow(b, 2) + math.gcd(a, b)
return sorted([a, b, 1], key=functools.cmp_to_key(lambda x, y: y - x))[0] + sum(itertools.compress([1, 2], [a, b]))
return bisect.bisect_left([0, 2], a) + operator.index(b) + operator.itemgetter(1)((a, b))
"""
_NUMPY = """
x = np.array([a, b, 1])¶return x[np.argsort(x, kind='stable')][1] + np.cumprod(x)[-1] + x.max()
x = np.asarray((a, b, 2), dtype=np.int64)¶return x[x > 0].sum() + (x @ x) + np.diff(x)[0]
x = np.array([a, b])¶return np.where(x > 1, x, 0).sum() + np.concatenate(([1], x[::-1]))[1]
x = np.array([a, b, 0])¶return np.argmax(x) + 3 * x.argmin() + np.count_nonzero(x) + np.flip(x)[1]
x = np.array([a, b])¶return np.append(x, 1).prod() + np.logical_or(x == 1, x == 2).all()
x = np.array([a, b])¶return np.insert(x, 0, 5)[1] + np.nonzero(x)[0].size
x = np.array([a, b]).astype(np.int64)¶return np.int64(a) + np.flatnonzero(x > 0).size + len(x)
x = np.array([a, b, 1])¶return np.lexsort((x, x % 2))[0] + np.ndim(x)
x = np.ones(3, dtype=np.int64)¶x[1:] = [a, b]¶if a > 0: x[0] = x[-1] * 2¶return x[0] + 3 * x[1]
x = np.array([a, b])¶y = np.array(x)¶y[0] = True¶return x[0] + 5 * y.sum()
return np.r_[[a, b], 1][1] + 3 * np.roll([a, b, 2], 1)[1] + np.take([a, b], [1])[0] + np.hstack([a, [b]])[0]
return np.iinfo(np.int8).max + np.dtype('float16').itemsize * a + np.arange(9)[b]
"""
FOLLOWED = _bodies(
    "".join(
        group[1:]
        for group in (_MERGING, _TYPES, _ERRORS, _OBJECTS, _KEYS_AND_TEXT, _NUMBERS, _NUMPY)
    )
)

OTHERS = _bodies("""
return str(a) == '2'
return len(repr([a, b])) + len(f'{a}')
return f'{a}'.startswith('-') or format(b, 'x') in ('1', '2')
return int('%d' % a)
return bin(a).count('1') + len(hex(b))
try: '%c' % a¶except OverflowError: return 1¶return 0
try: f'{a:c}'¶except OverflowError: return 1¶return 0
return json.loads(json.dumps(a))
return bool(re.match('-', str(a)))
return hash(a)
return hash((a, b)) % 2
return id(a) == id(b)
return a is b
return (a, b) is (a, b)
return {a: 1, b: 2}[a]
return {0: a}.keys() == {0: b}.keys() and {0: a}.items() == {0: b}.items()
return not {d: x for d, x in enumerate((a, b)) if x < 0}.values()
return collections.Counter([a, b])[a]
d = collections.defaultdict(int)¶d[0] += a¶return d[0] + d[1]
q = collections.deque([a, b])¶q.rotate()¶return q[0]
return heapq.nsmallest(1, [a, b])[0]
return len(list(itertools.groupby([a, b])))
return [x for x in {0, 2, 32, 64}][1] + a
return next(iter({'p', 'q'})) == 'p'
return {8, 0, 16}.pop()
return list({a + 8, b + 8})[0]
return np.argsort([a, b, 1, 1])[1]
return a * 0.1 * 3 == a * 0.3
return float(a + 2**53) == a + 2**53
return int((a + 2**53 + 3) / 1) - 2**53
return round(a / 2) + int(b / 2)
return a ** -1 > 0 if a else 2**b < 1
return math.isclose(a, b) + int(math.sqrt(a + 2)) + math.isqrt(b + 2)
return fractions.Fraction(a, 2) > b or decimal.Decimal(a) == b
return (a == float('nan')) + (a < float('nan'))
return np.int8(100) * np.int8(a) > 0
return np.array([a], dtype=np.uint8)[0] if a >= 0 else 0
return np.array([a + 2**62]).sum() * 4 > 0
return np.array([a, b]) // 0 == 0
x = np.array([a, b])¶y = x[:1]¶x[0] = 5¶return y[0]
x = np.zeros(2, int)¶y = x if a > 0 else np.ones(2, int)¶x[0] = b¶return y[0]
x = y = np.array([a, b])¶x[0] = 5¶return y[0]
x = np.array([a, b])¶y = x[:1]¶x += 1¶return y[0]
x = np.zeros(2, int)¶np.add(x, 1, x)¶x[1] = a¶return x.sum()
x = np.array([a, b])¶return [x] == [x.copy()]
return np.prod(()) * a + np.mean([a, b])
return np.ndim(a) + np.issubdtype(type(a), np.integer)
return ctypes.c_int8(a * 100).value
return struct.unpack('B', struct.pack('b', a))[0]
return (a + 2).to_bytes(1, 'big')[0]
return Size(a) + 1
return dispatched(a)
return Kind(a).value if a in (1, 2) else 0
return vars(Plain(a))['_Plain__n'] + locals()['b']
return eval('a + b')
return dataclasses.astuple(Frozen(a))[0] + copy.deepcopy([b])[0]
return remembers(a)
return boxed(a) is boxed(a)
return (Anything == int) + a
SEEN.append(a)¶return len(SEEN) > 10**6
LIMITS['last'] = a¶return b
global SEEN¶SEEN = [a]¶return b
Plain.last = a¶return b
return next(COUNTER) > 10**6
return random.random() > 2
it = iter((1, 2, 3))¶if a: next(it)¶return next(it)
g = (x for x in (a, b, 3))¶any(x > 1 for x in g)¶return sum(g)
def g():¶  x = yield a¶  yield x¶h = g()¶next(h)¶return h.send(b)
try: return len(a)¶except TypeError: return b
try: return a.size¶except AttributeError: return b
try: return a + ''¶except BaseException: return b
try: x, = [a] * (b + 2)¶except ValueError: return 9¶return x
try: return next(x for x in (a, b) if x > 1)¶except StopIteration: return 9
try: return {a}.pop()¶except: return 9
try: return a % b¶except ArithmeticError: return 5¶finally:¶  if a == 2: return 8
with contextlib.suppress(ZeroDivisionError): return a // b¶return 9
s = {a, b}¶s.add(1)¶return len(s) + len(s | {2})
class Local:¶  n = a¶return Local.n
return a // b
return (1, 2)[a]
return a + None if a == b == 3 else 0
""")
