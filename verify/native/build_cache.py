"""What the compiler has made, kept under a name that covers everything it depended on."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

from platformdirs import user_cache_dir

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.textfile import write_atomic

_INCLUDE = re.compile(rb'(?:#\s*include\w*|__has_include\s*\()\s*(["<])([^">\r\n\0]+)')


@dataclass(frozen=True, slots=True)
class Product:
    path: Path
    inputs: tuple[Path, ...]


@dataclass(frozen=True, slots=True)
class Dependencies:
    """`absent` are the places where a new header would have been read instead of another."""

    product: Product
    absent: Sequence[str]


class CacheEntry:
    """One command of the compiler, named by `words`. Its manifest lists what it last read."""

    def __init__(self, name: str, suffix: str, words: Iterable[str]) -> None:
        self.key = digest([suffix, *words])
        self._name, self._suffix = re.sub(r"[^A-Za-z0-9_]", "_", name)[:60], suffix
        self._manifest = cache_folder() / f"{self.key}.json"
        self.log = self._manifest.with_suffix(".log")

    def find(self) -> Product | None:
        """The product, if it is up to date. A command that failed on these inputs fails again."""
        try:
            inputs, absent = json.loads(self._manifest.read_bytes())
            if any(os.access(place, os.F_OK) for place in absent):
                return None
            product = self.record(list(map(Path, inputs)), absent).product
            if product.path.is_file():
                return product
            message = product.path.with_suffix(".failed").read_text("utf-8")
        except (OSError, ValueError, TypeError):
            return None
        raise InputError(message)

    def record(self, inputs: Sequence[Path], absent: Sequence[str]) -> Dependencies:
        parts = (part for path in inputs for part in (str(path), path.read_bytes()))
        name = f"{self._name}-{digest([self.key, *parts, *absent])}{self._suffix}"
        return Dependencies(Product(self._manifest.with_name(name), tuple(inputs)), absent)

    def keep(self, record: Dependencies, made: Path) -> Product:
        write_atomic(record.product.path, made.read_bytes())
        self._list(record)
        return record.product

    def keep_failure(self, record: Dependencies, message: str) -> None:
        write_atomic(record.product.path.with_suffix(".failed"), message)
        self._list(record)

    def _list(self, record: Dependencies) -> None:
        inputs = list(map(str, record.product.inputs))
        write_atomic(self._manifest, json.dumps([inputs, record.absent]))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Parallel jobs wait for one build. The lock ends with its process, however that ends."""
        from filelock import FileLock  # slow to import, and needed only for a build

        lock = FileLock(self._manifest.with_suffix(".lock"))
        try:
            lock.acquire()
        except OSError as error:
            raise _unusable(self._manifest.parent, error) from None
        try:
            yield
        finally:
            lock.release()


def includes_of(text: bytes) -> list[tuple[bool, str]]:
    """Each header that a source names, and whether it is in quotes."""
    return [(mark == b'"', os.fsdecode(name)) for mark, name in _INCLUDE.findall(text)]


def shadows(inputs: Iterable[Path], folders: Sequence[str]) -> list[str]:
    """Where the compiler may have looked for a header of these files, and found none."""
    names, places = set(), set()
    for path in inputs:
        for quoted, name in includes_of(path.read_bytes()):
            names.add(name)
            if quoted:
                places.add(os.path.join(path.parent, name))
        # This covers a header that a macro or a generated file names.
        names.update(str(path.relative_to(one)) for one in folders if path.is_relative_to(one))
    places.update(os.path.join(folder, name) for folder in folders for name in names)
    return sorted(place for place in places if not os.access(place, os.F_OK))


def cache_folder() -> Path:
    home = os.environ.get("STRIDEPROOF_CACHE") or user_cache_dir("strideproof")
    folder = Path(home).absolute() / "native"
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise _unusable(folder, error) from None
    return folder


def _unusable(folder: Path, error: OSError) -> InputError:
    return InputError(f"{folder}: {error.strerror}; set STRIDEPROOF_CACHE to a writable folder")


def digest(parts: Iterable[str | bytes]) -> str:
    state = blake2b(digest_size=12)
    for part in parts:
        raw = os.fsencode(part)
        state.update(len(raw).to_bytes(8, "little") + raw)
    return state.hexdigest()
