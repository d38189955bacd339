"""Programs in assembly, whose cycles are published or can be worked out on paper."""

import platform
import subprocess
from pathlib import Path

import pytest

from edgeq.boards import load_board
from edgeq.deploy.meter.recording import Recorder, scratch_folder
from edgeq.deploy.meter.simulation import Simulation
from edgeq.deploy.meter.tools import MeterError
from support.meter import needs_plugins

pytestmark = needs_plugins
GCC = "gcc" if platform.machine() == "aarch64" else "aarch64-linux-gnu-gcc"
SIGNAL = "mov x8, 173\nsvc 0\n"
LINES = 1 << 16  # of `data`: 4 MiB

# Cycles for each of a long run, measured on a Pi 3, a Cortex-A72 and a Neoverse N1:
# https://github.com/ocxtal/insn_bench_aarch64
THROUGHPUTS = {
    "ldr q{}, [x2]": (2, 1, 0.5),
    "ldp q{}, q31, [x2]": (4, 2, 1),
    "str q{}, [x2]": (1, 2, 1),
    "smlal v{}.8h, v30.8b, v31.8b": (1, 1, 1),
    "sadalp v{}.4s, v30.8h": (2, 1, 1),
    "saddlp v{}.4s, v30.8h": (1, 1, 0.5),
    "add v{}.4s, v30.4s, v31.4s": (1, 0.67, 0.5),
    "dup v{}.4s, v30.s[1]": (1, 0.67, 0.5),
    "zip1 v{}.4s, v30.4s, v31.4s": (1, 0.67, 0.5),
    "mla v{}.4s, v30.4s, v31.4s": (1, 2, 2),
    "sqrdmulh v{}.4s, v30.4s, v31.4s": (1, 2, 2),
    "srshl v{}.4s, v30.4s, v31.4s": (1, 2, 1),
    "sqxtn v{}.4h, v30.4s": (0.5, 1, 1),
    "sshll v{}.8h, v30.8b, 1": (1, 1, 1),
    "fmla v{}.4s, v30.4s, v31.4s": (1, 1, 0.5),
    "fmax v{}.4s, v30.4s, v31.4s": (1, 0.67, 0.5),
    "scvtf v{}.4s, v30.4s": (1, 2, 2),
    "tbl v{}.16b, {{v30.16b}}, v31.16b": (1, 1.5, 0.5),
}
# From the same source, for each of a chain.
LATENCIES = {
    "fmla v0.4s, v30.4s, v31.4s": (4, 3, 2),
    "smlal v0.8h, v30.8b, v31.8b": (1, 1, 1),
    "smull v0.8h, v0.8b, v31.8b": (4, 4, 4),
    "add v0.4s, v0.4s, v31.4s": (2, 3, 2),
    "fmax v0.4s, v0.4s, v31.4s": (4, 3, 2),
}
BOARDS = "pi3", "pi4", "pi5"


def loop(times, body):
    return f"ldr x1, ={times}\n1:\n{body}\nsubs x1, x1, 1\nb.ne 1b\n"


def mark(number):
    return f"b 2f\n.ltorg\n2: hint {number}\nb 2f\n2:\n"


def stage(*shares):
    return "".join(mark(0x7D) + share for share in shares) + mark(0x7E)


def simulate(board, stages, threads=1, with_memory=True, ending=SIGNAL):
    source = f".globl _start\n_start:\nldr x2, =data\n{SIGNAL * 2}{''.join(stages)}{ending}"
    source += f"mov x0, 0\nmov x8, 94\nsvc 0\n.bss\n.balign 4096\ndata: .skip {2 * 64 * LINES}\n"
    board = load_board(board)
    with scratch_folder() as folder:
        command = [GCC, "-march=armv8.2-a+dotprod", "-nostdlib", "-static", "-x", "assembler", "-"]
        subprocess.run(
            [*command, "-o", Path(folder, "program")], input=source, text=True, check=True
        )
        Recorder.find().record(board, folder, ["program"])
        costs = Simulation(board, folder, threads).run(with_memory)
    return [cost for cost in costs if cost.is_marked]


def cycles_for_each(board, bodies):
    """A body has the register number 0 to 15 filled in."""
    runs = ("\n".join(body.format(at % 16) for at in range(192)) for body in bodies)
    costs = simulate(board, [stage(loop(100, run)) for run in runs], with_memory=False)
    return [cost.cycles / 19200 for cost in costs]


@pytest.mark.parametrize("board", BOARDS)
def test_instructions_cost_what_was_published(board):
    published = {text: row[BOARDS.index(board)] for text, row in (THROUGHPUTS | LATENCIES).items()}
    modelled = dict(zip(published, cycles_for_each(board, published), strict=True))
    assert modelled == pytest.approx(published, rel=0.04)  # the loop itself takes a little


def test_a_half_load_pairs_with_a_multiply_on_the_a55_and_not_on_the_a53():
    body = "fmla v{0}.4s, v30.4s, v31.4s\nldr d29, [x2]"
    assert cycles_for_each("pi3", [body])[0] >= 2
    dot = "sdot v{}.4s, v30.16b, v31.16b"
    assert cycles_for_each("rk3566", [body, dot]) == pytest.approx([1, 1], rel=0.03)


def reading(lines, start=0, also=""):
    return f"ldr x3, =data + {64 * start}\n" + loop(lines, f"{also}ldr q0, [x3], 64")


def test_what_outgrows_the_caches_comes_at_the_speed_of_dram():
    """The Pi 4 reads 3.84 GB/s, which is a line in 30 cycles."""
    (real,), (ideal,) = (
        simulate("pi4", [stage(reading(LINES))], 1, each) for each in (True, False)
    )
    assert real.instructions == pytest.approx(3 * LINES, abs=10)
    assert real.dram_bytes == pytest.approx(64 * LINES, rel=0.03)
    assert real.cycles == pytest.approx(30 * LINES, rel=0.15)
    assert ideal.cycles < 2.1 * LINES


def test_a_prefetch_hides_the_latency_of_dram():
    """The A53's own prefetcher follows no stride this long."""
    plain, ahead = (
        simulate(
            "pi3",
            [stage(loop(LINES // 4, f"{prefetch}ldr x5, [x2]\nadd x2, x2, 448\nadd x6, x6, x5"))],
        )[0]
        for prefetch in ("", "prfm pldl1keep, [x2, 3584]\n")
    )
    assert ahead.cycles < plain.cycles / 2


def test_threads_share_dram_and_wait_for_the_slowest():
    chain = loop(10_000, "mul w4, w4, w4")  # and a few hundred cycles to fetch it
    halves = reading(LINES // 2), reading(LINES // 2, LINES // 2)
    stages = stage(chain, chain * 2, chain), stage(chain, chain), stage(*halves)
    uneven, even, streaming = simulate("pi4", stages, threads=4)
    assert 0 <= uneven.cycles - (60_000 + 2 * 500) < 1000
    assert 0 <= even.cycles - (30_000 + 500) < 500
    assert streaming.cycles == pytest.approx(30 * LINES, rel=0.15)


def test_a_line_that_another_core_wrote_is_further_away():
    writing = "ldr x3, =data\n" + loop(256, "str xzr, [x3], 64")
    chasing = "ldr x3, =data\n" + loop(256, "ldr x5, [x3], 64\nadd x3, x3, x5")
    stages = stage(writing, "nop\n"), stage(chasing, "nop\n"), stage("nop\n", writing)
    _, own, _, others = simulate("pi4", [*stages, stage(chasing, "nop\n")], threads=2)
    assert others.cycles > own.cycles + 256 * 5


def test_lines_that_two_threads_write_in_a_stage_are_counted():
    def writing(start):
        return f"ldr x3, =data + {start}\n" + loop(100, "str xzr, [x3], 64")

    stages = stage(writing(0), writing(64 * 90 + 8)), stage(writing(6400), writing(0))
    counts = [(c.barriers, c.written_lines, c.shared_lines) for c in simulate("pi4", stages, 2)]
    assert counts == [(2, 190, 10), (1, 200, 0)]


def test_the_stack_counts_as_each_thread_s_own_by_any_register():
    spilling = "str xzr, [sp, -16]\nsub x3, sp, 2048\n" + loop(20, "str xzr, [x3], 64")
    (cost,) = simulate("pi4", [stage(spilling, spilling)], 2)
    assert (cost.written_lines, cost.shared_lines) == (0, 0)


@pytest.mark.parametrize("sample_above", [0, 10**9])
def test_each_part_of_a_share_has_its_own_cycles(monkeypatch, sample_above):
    monkeypatch.setattr("edgeq.deploy.meter.simulation.SAMPLE_ABOVE", sample_above)
    slow, quick = (mark(0x7C) + loop(10**5, f"{name} w4, w4, w4\n" * 2) for name in ("mul", "add"))
    (cost,) = simulate("pi4", [stage(slow + quick, quick)], threads=2)
    assert cost.part_cycles == pytest.approx([600_000, 200_000, 200_000], rel=0.1)


def test_sampling_a_long_trace_changes_little(monkeypatch):
    stages = [stage(reading(LINES, 0, "mul w4, w4, w4\n" * 8) + loop(300_000, "mul w4, w4, w4"))]
    (whole,) = simulate("pi4", stages)
    monkeypatch.setattr("edgeq.deploy.meter.simulation.SAMPLE_ABOVE", 0)
    (sampled,) = simulate("pi4", stages)
    assert 0 < abs(sampled.cycles / whole.cycles - 1) < 0.1


def test_sampling_keeps_what_was_prefetched_between_its_windows(monkeypatch):
    fetching = loop(1024, "prfm pldl2keep, [x7]\nadd x7, x7, 448\n" + "mul w4, w4, w4\n" * 20)
    reading = loop(1024, "ldr x5, [x2]\nadd x2, x2, 448\nadd x6, x6, x5\n" + "nop\n" * 20)
    stages = [stage(f"ldr x5, [x2]\nmov x7, x2\n{fetching}{reading}" * 8)]
    (whole,) = simulate("pi3", stages)
    monkeypatch.setattr("edgeq.deploy.meter.simulation.SAMPLE_ABOVE", 0)
    (sampled,) = simulate("pi3", stages)
    assert abs(sampled.cycles / whole.cycles - 1) < 0.25


def test_a_program_that_marks_no_end_is_refused():
    with pytest.raises(MeterError, match="before a whole inference"):
        simulate("pi4", [stage("nop\n")], ending="")
