// Two threads open turns for each other, each just as the other is about to fall asleep.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "turns.h"

enum { YIELDS_BEFORE_SLEEP = 500 };  // a little fewer than turns.c has
enum { TURNS = 20000, LONGEST_DELAY = 64, PATIENCE_SECONDS = 60 };

static EqTurns turns;
static atomic_bool is_drowsy;
static _Thread_local unsigned yields;

// Takes the place of the C library's, so that a waiting thread is soon at the futex.
int sched_yield(void) {
  if (++yields == YIELDS_BEFORE_SLEEP) atomic_store(&is_drowsy, true);
  return 0;
}

static void *play(void *first) {
  for (uint64_t turn = (uintptr_t)first; turn < TURNS; turn += 2) {
    yields = 0;
    while (eq_turn_now(&turns) != turn) eq_turn_await_next(&turns, turn - 1);
    for (unsigned spins = 0; spins < 10000 && !atomic_exchange(&is_drowsy, false);) spins++;
    for (volatile unsigned delay = turn / 2 % LONGEST_DELAY; delay;) delay--;
    eq_turn_open(&turns, turn + 1);
  }
  return NULL;
}

int main(void) {
  pthread_t other;
  alarm(PATIENCE_SECONDS);
  pthread_create(&other, NULL, play, (void *)1);
  play(NULL);
  pthread_join(other, NULL);
  printf("%d turns\n", (int)eq_turn_now(&turns));
}
