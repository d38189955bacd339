from pathlib import Path

from support.applications import GCC, run, run_program

RUNTIME = Path(__file__).parents[3] / "kernels_neon/runtime"


def test_a_thread_that_falls_asleep_as_its_turn_opens_is_woken(tmp_path):
    sources = Path(__file__).with_name("rally.c"), RUNTIME / "turns.c"
    run(*GCC, *sources, "-I", RUNTIME, "-static", "-pthread", "-o", tmp_path / "rally")
    assert run_program(tmp_path / "rally") == b"20000 turns\n"
