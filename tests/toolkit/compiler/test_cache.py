import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest

from edgeq.boards import load_board
from edgeq.compiler import cache
from edgeq.compiler.build import build
from edgeq.compiler.cache import cached
from edgeq.compiler.libraries import add_libraries
from edgeq.deploy.board.probe import probe_program
from edgeq.deploy.meter.tools import remembered
from edgeq.errors import BuildError
from edgeq.kernels_neon.link.toolchain import run_compiler
from support.models import Graph


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEQ_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def make(scratch):
    (scratch / "program").write_text("right")
    (scratch / "program").chmod(0o755)
    (scratch / "intermediate").touch()


def entry(key="key", make=make):
    return cached("runtime", key, ["program"], make)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text("wrong"),
        lambda path: path.unlink(),
        lambda path: path.chmod(0o644),
        lambda path: (path.unlink(), path.mkdir()),
        lambda path: path.with_name(".digest").write_text(""),
    ],
)
def test_a_damaged_entry_is_made_again(folder, damage):
    path, _ = entry()
    assert entry() == (path, True)
    damage(path / "program")
    assert entry() == (path, False)
    assert (path / "program").read_text() == "right"
    assert {each.name for each in folder.rglob("*")} == {"runtime", "key", "program", ".digest"}


def test_the_probe_and_remembered_figures_are_verified_too(folder):
    probe = probe_program()
    assert remembered(lambda: 1, "figure") == remembered(lambda: 2, "figure") == 1
    for path in (*folder.glob("probe/*/probe"), *folder.glob("meter/*/*.json")):
        path.write_text("7")
    assert (probe_program(), remembered(lambda: 3, "figure")) == (probe, 3)


def test_those_who_make_one_entry_at_once_get_the_same_file(folder):
    all_making = threading.Barrier(4)

    def inode(_):
        path, _ = entry(make=lambda scratch: (make(scratch), all_making.wait(10)))
        return (path / "program").stat().st_ino

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(inode, range(4)))) == 1


def test_only_the_most_recently_used_stay_and_only_their_owner_reads_them(folder, monkeypatch):
    monkeypatch.setitem(cache._ENTRIES_KEPT, "runtime", 2)
    for age, key in enumerate(("used", "unused")):
        os.utime(entry(key)[0], (age, age))
    for name in (".scratch-abandoned", ".scratch-busy"):
        (folder / "runtime" / name).mkdir()
    os.utime(folder / "runtime/.scratch-abandoned", (0, 0))
    (folder / "runtime").chmod(0o755)
    entry("used")
    entry("new")
    assert {each.name for each in folder.glob("runtime/*")} == {"used", "new", ".scratch-busy"}
    assert (folder / "runtime").stat().st_mode & 0o777 == 0o700


def test_an_entry_stays_while_another_process_uses_it(folder, monkeypatch):
    monkeypatch.setitem(cache._ENTRIES_KEPT, "runtime", 2)
    busy, _ = entry("busy")
    using = "from edgeq.compiler.cache import cached\n"
    using += "cached('runtime', 'busy', ['program'], None); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", using], stdin=PIPE, stdout=PIPE) as user:
        user.stdout.readline()
        os.utime(busy, (0, 0))
        for key in "abc":
            entry(key)
        assert (busy / "program").exists()
        user.communicate(b"\n")
    entry("d")
    assert not busy.exists()


@pytest.mark.parametrize("said", ["ld: No space left on device", "error: NoSpaceLeft"])
def test_a_full_disk_is_not_blamed_on_the_compiler(folder, said):
    command = sys.executable, "-c", f"exit({said!r})"
    with pytest.raises(BuildError, match=r"build cache .*No space left.*EDGEQ_CACHE"):
        entry(make=lambda scratch: run_compiler(command, scratch))


def test_no_weights_are_left_with_the_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("ZIG_LOCAL_CACHE_DIR", str(tmp_path))  # else they would go to the global one
    g = Graph()
    secret = g.constant(np.random.default_rng().normal(size=64), "float32")
    whole = add_libraries(
        build(g.model(g.op("ADD", g.input((64,)), secret)), load_board("pi4")), "x"
    )
    assert secret.data in whole.runner.read_bytes()
    assert not any(secret.data in p.read_bytes() for p in filter(Path.is_file, tmp_path.rglob("*")))
