#include "recording.h"

#include <unistd.h>

#include "../rounds.h"
#include "../turns.h"
#include "fail.h"
#include "frames.h"

enum { MOST_PASSES = 100000 };

// Unassigned hints do nothing on a core.
EQ_HOOK(mark_part) { __asm__ volatile("hint #0x7c"); }
EQ_HOOK(mark_share) { __asm__ volatile("hint #0x7d"); }
EQ_HOOK(mark_stage_end) { __asm__ volatile("hint #0x7e"); }

// The recorder sees system calls even while it leaves instructions alone.
static void signal_recorder(void) {
  volatile pid_t unused = getppid();
  (void)unused;
}

static EqClaim claims[EQ_MOST_THREADS];

EQ_HOOK(claim_share) { eq_claim(&claims[count], claims[count].turn + 1); }

// As a thread does that has to wait. It finds them taken, but their lines have left their owners.
EQ_HOOK(look_for_shares) {
  for (size_t share = 0; share < count; share++) eq_claim(&claims[share], 0);
}

// Stages for one thread are recorded singly, so that each layer gets its own cycles.
static EqRound recorded_round(const EqProgram *program, const EqStage *first, const EqStage *end, unsigned threads) {
  return eq_round_at(program, first, first->slab == EQ_NO_SLAB ? first + 1 : end, threads);
}

static void add_round(EqCallList *calls, const EqProgram *program, const EqMemory *memory, const EqRound *round) {
  for (unsigned index = 0; index < round->shares; index++) {
    eq_calls_add_hook(calls, mark_share, NULL, 0);
    if (round->shares > 1) eq_calls_add_hook(calls, claim_share, NULL, index);
    for (const EqStage *stage = round->first; stage < round->end; stage++) {
      if (!eq_share_has(program, round, index, stage)) continue;
      if (stage->slab != EQ_NO_SLAB) eq_calls_add_hook(calls, mark_part, NULL, 0);
      eq_share_add(calls, program, memory, round, index, stage);
    }
    if (round->shares > 1) eq_calls_add_hook(calls, look_for_shares, NULL, round->shares);
  }
  eq_calls_add_hook(calls, mark_stage_end, NULL, 0);
}

// Where the path depends on the data, an inference finds it first. Gives its length.
static size_t find_path(const EqProgram *program, EqExecutor *executor, int32_t number, int32_t *path) {
  size_t length = 0;
  while (number != EQ_END) {
    if (length == MOST_PASSES) FAIL(BAD_USAGE, "The model's loops run too long to be recorded.");
    const EqBlock *block = &program->blocks[path[length++] = number];
    number = block->then == EQ_END && block->otherwise == EQ_END ? EQ_END : eq_executor_step(executor, number);
  }
  return length;
}

static void print_layers(const EqProgram *program, const int32_t *path, size_t length) {
  const char *separator = "";
  printf("{\"schema\": 1, \"stage_layers\": [");
  for (size_t pass = 0; pass < length; pass++) {
    const EqBlock *block = &program->blocks[path[pass]];
    for (uint32_t at = 0; at < block->stage_count; at++, separator = ", ")
      printf("%s%u", separator, program->stages[block->first_stage + at].layer);
  }
  puts("]}");
  fflush(stdout);  // the recorder ends the program
}

// As in the executor, every pass of a loop reads the same calls.
void run_for_recording(const Options *options, const EqProgram *program, const EqMemory *memory, EqExecutor *executor) {
  static int32_t path[MOST_PASSES];
  size_t starts[program->block_count + 1];
  size_t length = find_path(program, executor, options->entry->first_block, path);
  uint32_t ignored_fault;
  EqCallList calls = {.fault_word = &ignored_fault};
  for (uint32_t number = 0; starts[number] = calls.length, number < program->block_count; number++) {
    const EqBlock *block = &program->blocks[number];
    const EqStage *stage = program->stages + block->first_stage, *end = stage + block->stage_count;
    for (EqRound round; stage < end; stage = round.end) {
      round = recorded_round(program, stage, end, options->threads);
      add_round(&calls, program, memory, &round);
    }
  }
  if (calls.out_of_memory) FAIL(BOARD_FAILED, "Cannot get memory. Stop other programs and try again.");
  print_layers(program, path, length);
  signal_recorder(), signal_recorder();
  take_frame();
  for (size_t pass = 0; pass < length; pass++) eq_calls_run(&calls, starts[path[pass]], starts[path[pass] + 1]);
  signal_recorder();
  free(calls.calls);
}
