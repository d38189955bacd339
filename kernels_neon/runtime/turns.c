#define _GNU_SOURCE
#include "turns.h"

#include <limits.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

// On an idle CPU the yields last some hundred microseconds, which is longer than a wake-up takes.
enum { SPINS = 128, YIELDS = 512, FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

// No wake-up is lost. This writes the turn and then reads the bell, a sleeper does the reverse, and
// all four are sequentially consistent, so one of the two sees the other's write. The bell only
// counts up, so a sleeper that comes late to the futex finds it changed.
void eq_turn_open(EqTurns *turns, uint64_t turn) {
  atomic_store(&turns->current, turn);
  // A core needs no fence here, but qemu on x86 lets an LDAR pass the STLR before it.
  atomic_thread_fence(memory_order_seq_cst);
  unsigned bell = atomic_load(&turns->bell);
  // If the exchange fails, another thread has just rung, and wakes the same sleepers.
  if (bell & 1 && atomic_compare_exchange_strong(&turns->bell, &bell, bell + 1))
    syscall(SYS_futex, &turns->bell, FUTEX_WAKE_PRIVATE, INT_MAX, 0, 0, 0);
}

bool eq_turn_passes_soon(EqTurns *turns, uint64_t turn) {
  for (int spin = 0; spin < SPINS; spin++) {
    if (eq_turn_now(turns) != turn) return true;
    __asm__ volatile("isb");  // a pause of some tens of cycles; YIELD is none on these cores
  }
  return false;
}

void eq_turn_await_next(EqTurns *turns, uint64_t turn) {
  for (int yields = 0; eq_turn_now(turns) == turn;) {
    if (yields < YIELDS) {
      yields++, sched_yield();
      continue;
    }
    unsigned bell = atomic_fetch_or(&turns->bell, 1) | 1;
    if (atomic_load(&turns->current) == turn) syscall(SYS_futex, &turns->bell, FUTEX_WAIT_PRIVATE, bell, 0, 0, 0);
  }
}
