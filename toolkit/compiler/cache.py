"""Where builds and measurements are kept, under names that cover everything they depend on."""

import errno
import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

import edgeq
import edgeq.kernels_neon
from edgeq.common.files import locked, sha256_of
from edgeq.errors import BuildError
from edgeq.kernels_neon.link.toolchain import ToolchainError

_ENTRIES_KEPT = {  # by kind
    **{"bundles": 64, "c-library": 4, "runtime": 8, "litert": 8},
    **{"probe": 4, "meter-tools": 8, "meter": 512},
}
_DIGEST = ".digest"
_SCRATCH = ".scratch-"
_ABANDONED_SECONDS = 24 * 3600  # a scratch folder this old belonged to a process that was killed
_MOST_HELD = 32  # of each kind: those that this process used last
_holds: dict[str, deque[ExitStack]] = defaultdict(deque)


def cache_folder() -> Path:
    return Path(os.environ.get("EDGEQ_CACHE") or user_cache_path("edgeq")).absolute()


def without_cache_path(text: str) -> str:
    """Keeps the user's own folders out of files that are passed around."""
    return re.sub(rf"(?<![\w./-]){re.escape(str(cache_folder()))}(?![\w.-])", "<cache>", text)


def settings_key(*settings: object) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:32]


def build_key(content: bytes, *settings: object) -> str:
    """Our own source counts, so that an edited or upgraded edgeq never reuses a stale build."""
    return settings_key(hashlib.sha256(content).hexdigest(), settings, _own_version())


@cache
def _own_version() -> str:
    """Read once, as a process goes on running the code that it has imported."""
    digest = hashlib.sha256()
    for package in (edgeq, edgeq.kernels_neon):
        for path in sorted(Path(package.__path__[0]).rglob("*")):
            if path.suffix in (".py", ".c", ".h"):
                digest.update(path.read_bytes())
    return settings_key(digest.hexdigest(), version("ai-edge-litert"))


def cached(
    kind: str, key: str, names: Sequence[str], make: Callable[[Path], None]
) -> tuple[Path, bool]:
    """The folder that holds the named files, and whether they were there already, undamaged.

    If not, `make` writes them in an empty folder. Whatever else it leaves there is removed.
    """
    entry = cache_folder() / kind / key
    try:
        entry.parent.mkdir(0o700, parents=True, exist_ok=True)
        entry.parent.chmod(0o700)  # entries hold weights; earlier versions left this open
        with suppress(FileNotFoundError):
            os.utime(entry)  # first, so that no other process drops it as old
        if not (was_there := _is_intact(entry, names)):
            with tempfile.TemporaryDirectory(dir=entry.parent, prefix=_SCRATCH) as scratch:
                make(Path(scratch))
                _publish(Path(scratch), entry, names, _ENTRIES_KEPT[kind])
        _hold(kind, entry)
        return entry, was_there
    except ToolchainError as error:
        raise BuildError(*str(error).splitlines()) from error
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise BuildError(
            f"Cannot use the build cache {cache_folder()}: {error.strerror}. "
            + ("Free some space there, or set" if is_full else "Set")
            + " EDGEQ_CACHE to a folder that can be written."
        ) from error


def _hold(kind: str, entry: Path) -> None:
    """Keeps it from being dropped as old, as other processes may build many during one test."""
    holds, hold = _holds[kind], ExitStack()
    hold.enter_context(locked(entry, fcntl.LOCK_SH))
    holds.append(hold)
    while len(holds) > min(_ENTRIES_KEPT[kind] // 2, _MOST_HELD):
        holds.popleft().close()


def _digest(folder: Path, key: str, names: Sequence[str]) -> bytes:
    files = [(sha256_of(folder / name), os.access(folder / name, os.X_OK)) for name in names]
    return settings_key(key, files).encode()


def _is_intact(entry: Path, names: Sequence[str]) -> bool:
    try:
        return (entry / _DIGEST).read_bytes() == _digest(entry, entry.name, names)
    except OSError:
        return False


def _publish(scratch: Path, entry: Path, names: Sequence[str], kept: int) -> None:
    """An entry appears whole. One that another process made meanwhile may be in use, and stays."""
    whole = Path(tempfile.mkdtemp(dir=scratch))
    for name in names:
        (whole / name).parent.mkdir(exist_ok=True)
        (scratch / name).rename(whole / name)
    (whole / _DIGEST).write_bytes(_digest(whole, entry.name, names))
    with locked(entry.parent):
        if not _is_intact(entry, names):
            _remove(entry)
            whole.rename(entry)
        _remove_old_entries(entry.parent, kept)


def _remove_old_entries(folder: Path, kept: int) -> None:
    ages = {}
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # another process's scratch folder
            ages[path] = time.time() - path.lstat().st_mtime
    entries = sorted((p for p in ages if not p.name.startswith(_SCRATCH)), key=ages.__getitem__)
    abandoned = [p for p in ages.keys() - entries if ages[p] > _ABANDONED_SECONDS]
    for path in (*entries[kept:], *abandoned):
        with suppress(BlockingIOError), locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
            _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
