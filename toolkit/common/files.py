"""Writes that either happen whole or leave the old file alone."""

import fcntl
import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from stat import S_IRGRP, S_IROTH

from edgeq.errors import UsageError


def permissions_of(*sources: Path) -> int:
    """The most that a file made from these may allow: nothing to those who cannot read them."""
    permissions = 0o777
    for source in sources:
        mode = source.stat().st_mode
        permissions &= 0o700 | (0o070 if mode & S_IRGRP else 0) | (0o007 if mode & S_IROTH else 0)
    return permissions


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, *parts: bytes | memoryview, permissions: int = 0o777) -> None:
    """A link stays a link, and a private file private. The file allows at most `permissions`."""
    with _naming_faults(path):
        if path.exists() and not path.is_file():  # such as /dev/null, which must not be replaced
            with path.open("wb") as stream:
                stream.writelines(parts)
        else:
            mode = path.stat().st_mode if path.exists() else 0o666
            real = Path(os.path.realpath(path))
            with _staged(real.parent, parts, mode & permissions) as partial:
                partial.replace(real)


def replace_files(folder: Path, contents: Mapping[str, bytes], modes: Mapping[str, int]) -> None:
    """Writes all of the files or none. Old and new ones are never in the folder together.

    The first file is the last to go and the first to arrive.
    """
    with ExitStack() as cleanup, ExitStack() as undo:
        staged = {}
        for name, content in contents.items():
            with _naming_faults(folder / name):
                staged[folder / name] = cleanup.enter_context(
                    _staged(folder, [content], modes[name])
                )
        old = {path: _hidden_path(folder) for path in reversed(staged) if os.path.lexists(path)}
        for path, aside in old.items():
            with _naming_faults(path):
                path.rename(aside)
            undo.callback(aside.replace, path)
        for path, partial in staged.items():
            with _naming_faults(path):
                if not path.parent.exists():
                    path.parent.mkdir()
                    undo.callback(path.parent.rmdir)
                partial.rename(path)
            undo.callback(path.unlink)
        undo.pop_all()
        for aside in old.values():
            aside.unlink()


@contextmanager
def locked(folder: Path, operation: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Makes other threads and processes that lock the folder wait, as `flock` does."""
    with ExitStack() as stack:
        try:
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, operation)
        except BlockingIOError:
            raise
        except OSError:  # some network file systems have no locks
            pass
        yield


def _hidden_path(folder: Path) -> Path:
    return folder / f".edgeq-{secrets.token_hex(6)}.partial"


@contextmanager
def _staged(folder: Path, parts: Iterable[bytes | memoryview], mode: int) -> Iterator[Path]:
    """A hidden file that is whole on the disk. It is removed unless it has been renamed."""
    partial = _hidden_path(folder)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave it empty under its final name
        yield partial
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
