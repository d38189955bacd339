"""LiteRT in a process of its own, started on first use and shared by all models of one lane.

Its kernels abort on some values and log to the terminal. From here, a crash is an exception.
Models in different lanes can run at the same time.
"""

import atexit
import contextlib
import errno
import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections import defaultdict
from pathlib import Path

from edgeq.errors import ModelError
from edgeq.ir.graph import Array
from edgeq.oracle.stand_ins import Kernels

PYTHON = [sys.executable]  # the command that starts the Python with LiteRT
_EXIT_SECONDS = 10


class LiteRTCrash(ModelError):
    """LiteRT died on these inputs. Other inputs may still run."""


class _Worker:
    def __init__(self) -> None:
        self.loaded: set[int] = set()
        self.released: list[int] = []
        self.process = subprocess.Popen(
            [*PYTHON, "-P", Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # NumPy starts faster
        )

    def ask(
        self,
        key: int,
        content: bytes,
        settings: tuple[str, bool],
        inputs: list[Array] | None,
        seconds: float,
    ) -> list[Array] | str:
        assert self.process.stdin and self.process.stdout
        released, self.released = self.released, []
        self.loaded.difference_update(released)
        pickle.dump(released, self.process.stdin)  # apart, to free them before a new one comes
        request = (key, None if key in self.loaded else content, settings, inputs, seconds)
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        reply: list[Array] | str = pickle.load(self.process.stdout)
        if not isinstance(reply, str):
            self.loaded.add(key)
        return reply

    def stop(self, grace_seconds: float) -> int:
        """Its exit status. It is killed unless it ends by itself in that time."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(grace_seconds)
        with contextlib.suppress(BrokenPipeError), self.process:
            self.process.kill()
        return self.process.wait()


_locks: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)  # by lane
_keys = itertools.count()
# By the owner's process id, as a fork must not share the pipes, and by lane.
_workers: dict[tuple[int, int], _Worker] = {}


class Session:
    """One model in the worker. It is loaded again if another model has crashed the worker."""

    def __init__(
        self,
        content: bytes,
        keeps_tensors: bool = True,
        seconds: float = 0,
        kernels: Kernels = Kernels.REFERENCE,
        lane: int = 0,
    ) -> None:
        """`seconds` of CPU time are allowed for each run, or any time if 0."""
        self._settings, self._seconds = (kernels.value, keeps_tensors), seconds
        self._content, self._lane = content, lane
        self._key = next(_keys)
        weakref.finalize(self, _release, lane, self._key)

    def run(self, inputs: list[Array] | None) -> list[Array]:
        """With None for inputs, only load the model."""
        with _locks[self._lane]:
            if (place := (os.getpid(), self._lane)) not in _workers:
                _workers[place] = _Worker()
            request = self._key, self._content, self._settings, inputs, self._seconds
            try:
                reply = _workers[place].ask(*request)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
                # It gets time to end, so that our SIGKILL is not taken for the kernel's.
                status = _stop(self._lane, _EXIT_SECONDS)
                if status in (errno.ENOMEM, -signal.SIGKILL):
                    killed = " and was killed" if status < 0 else ""
                    raise ModelError(
                        f"LiteRT ran out of memory{killed}. Stop other programs, use a computer "
                        "with more memory, or make the model's input smaller."
                    ) from error
                if status == -signal.SIGPROF:
                    raise ModelError(
                        f"LiteRT still ran the model after {self._seconds:g} s, which is the limit "
                        "for one with a loop. Check that its WHILE ends."
                    ) from error
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                raise LiteRTCrash(f"LiteRT's reference kernels crashed ({cause}).") from error
            except BaseException:
                _stop(self._lane)  # its late reply would be taken for the next request's
                raise
        if isinstance(reply, str):
            raise ModelError(f"LiteRT's reference kernels cannot run the model: {reply}")
        return reply


def _release(lane: int, key: int) -> None:
    if worker := _workers.get((os.getpid(), lane)):
        worker.released.append(key)


def _stop(lane: int, grace_seconds: float = 0) -> int:
    worker = _workers.pop((os.getpid(), lane), None)
    return worker.stop(grace_seconds) if worker else 0


@atexit.register
def _stop_all() -> None:
    for _, lane in list(_workers):
        _stop(lane)
