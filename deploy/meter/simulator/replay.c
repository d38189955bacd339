// `simulator TRACE CODE name=value...` replays a recording through the model. It prints a line for
// each stage, with the fields of StageCost in simulation.py.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

// A long trace is sampled. In each period of instructions the pipeline settles and a window is
// timed, while the rest only warms the caches, by its prefetches too.
enum { SETTLE = 3000, WINDOW = 16000, PERIOD = 160000, DRAIN_CYCLES = 2000 };
enum { WARMING_INSTRUCTIONS = 12000000 };  // enough to fill the caches

// A core's place in its share.
typedef struct {
  const uint32_t *word, *end;
  const Block *block;
  const Instruction *next, *block_end;
  int64_t executed, goal;
} Thread;

Parameters config;
static Thread threads[MOST_CORES];
static int sharing;  // how many of them work in this stage

static bool has_address(const Thread *thread) { return thread->word < thread->end && !(*thread->word & BLOCK_BIT); }

static void enter_block(int core, bool is_timed) {
  Thread *thread = &threads[core];
  while (has_address(thread)) thread->word++;
  const Block *block = block_at(thread->word++);
  parts_enter(core, block, is_timed);
  pipeline_enter(core, thread->block, block, is_timed);
  thread->block = block, thread->next = block->instructions, thread->block_end = thread->next + block->length;
  thread->executed += block->length;
}

static const uint32_t *take_address(Thread *thread, const Instruction *it) {
  if ((it->unit != LOAD && it->unit != STORE) || !has_address(thread)) return NULL;
  if (it->base == STACK_POINTER) sharing_note_stack(*thread->word);
  if (it->unit == STORE) sharing_note_store(thread - threads, *thread->word, it->size);
  return thread->word++;
}

static bool is_at_goal(const Thread *thread) { return thread->next == thread->block_end && thread->executed >= thread->goal; }

static void run_untimed(void) {
  for (bool is_done = false; !is_done;) {
    is_done = true;
    for (int core = 0; core < sharing; core++) {
      Thread *thread = &threads[core];
      if (is_at_goal(thread)) continue;
      is_done = false;
      enter_block(core, false);
      for (const Instruction *it = thread->next; config.with_memory && it < thread->block_end; it++) {
        const uint32_t *address = take_address(thread, it);
        if (address) memory_touch(core, *address, it->size, it->unit == STORE);
        if (it->unit != VECTOR) pointers_follow(core, it, address, UNTIMED);
      }
      thread->next = thread->block_end;
    }
  }
}

// The core that is furthest behind goes next, so that the shared buses see requests in order.
static void run_timed(void) {
  for (;;) {
    int core = NONE;
    Cycle until = INT64_MAX;  // when another core will be behind it
    for (int other = 0; other < sharing; other++) {
      if (is_at_goal(&threads[other])) continue;
      if (core == NONE || now[other] < now[core]) until = core == NONE ? until : now[core], core = other;
      else if (now[other] < until) until = now[other];
    }
    if (core == NONE) return;
    for (Thread *thread = &threads[core]; now[core] <= until && !is_at_goal(thread);) {
      if (thread->next == thread->block_end) enter_block(core, true);
      const Instruction *it = thread->next++;
      pipeline_execute(core, it, take_address(thread, it));
    }
  }
}

// Every thread is to reach the same part of its share.
static void aim_at(const Stage *stage, double part) {
  for (int core = 0; core < sharing; core++) threads[core].goal = part * stage->shares[core].instructions;
}

static void begin(const Stage *stage) {
  sharing = stage->share_count;
  sharing_begin_stage(), parts_begin_stage();
  for (int core = 0; core < sharing; core++)
    threads[core] = (Thread){.word = stage->shares[core].start, .end = stage->shares[core].end, .block = threads[core].block};
  aim_at(stage, 1);
}

static Cycle meet(int cycles_later) {
  Cycle latest = 0;
  for (int core = 0; core < config.cores; core++) latest = later(latest, now[core]);
  for (int core = 0; core < config.cores; core++) now[core] = latest + cycles_later;
  return latest + cycles_later;
}

static int64_t longest_share(const Stage *stage) {
  int64_t longest = 0;
  for (int core = 0; core < stage->share_count; core++) longest = later(longest, stage->shares[core].instructions);
  return longest;
}

static Cycle time_whole(void) {
  Cycle start = meet(0);
  run_timed();
  return meet(0) - start;
}

// Each window's pace stands for its period. It lies at a random place, so as not to beat with a loop.
static Cycle time_samples(const Stage *stage) {
  static uint32_t random_state = 1;
  double length = longest_share(stage), cycles[MOST_CORES] = {0}, slowest = 0;
  int64_t periods = (length + PERIOD - 1) / PERIOD;
  for (int64_t period = 0; period < periods; period++) {
    double slack = length / periods - SETTLE - WINDOW;
    double start = length * period / periods + slack * random_16_bits(&random_state) / 65536;
    aim_at(stage, start / length), run_untimed();
    memory_idle(meet(DRAIN_CYCLES));
    aim_at(stage, (start + SETTLE) / length), run_timed();
    Cycle began[MOST_CORES];
    int64_t first[MOST_CORES];
    for (int core = 0; core < sharing; core++) began[core] = now[core], first[core] = threads[core].executed;
    aim_at(stage, (start + SETTLE + WINDOW) / length), run_timed();
    for (int core = 0; core < sharing; core++) {
      double pace = (double)(now[core] - began[core]) / later(threads[core].executed - first[core], 1);
      cycles[core] += pace * stage->shares[core].instructions / periods;
    }
  }
  aim_at(stage, 1), run_untimed();
  memory_idle(meet(0));
  for (int core = 0; core < sharing; core++) slowest = cycles[core] > slowest ? cycles[core] : slowest;
  return slowest;
}

static int64_t instructions_of(const Stage *stage) {
  int64_t instructions = 0;
  for (int core = 0; core < stage->share_count; core++) instructions += stage->shares[core].instructions;
  return instructions;
}

// Inferences follow one another, so this one's own end warms the caches. Gives its instructions.
static int64_t warm_up(void) {
  int64_t total = 0, done = 0;
  Stage stage;
  while (trace_next(&stage)) total += instructions_of(&stage);
  for (trace_rewind(); trace_next(&stage);)
    if (total - (done += instructions_of(&stage)) < WARMING_INSTRUCTIONS) begin(&stage), run_untimed();
  trace_rewind();
  memory_idle(0);
  return total;
}

static int parameter(char **arguments, const char *name) {
  size_t length = strlen(name);
  for (; *arguments; arguments++)
    if (!strncmp(*arguments, name, length) && (*arguments)[length] == '=') return atoi(*arguments + length + 1);
  fprintf(stderr, "%s is not given", name);
  exit(1);
}

int main(int argc, char **argv) {
  if (argc < 3) return fputs("Usage: simulator TRACE CODE name=value...\n", stderr), 1;
#define READ(name) config.name = parameter(argv + 3, #name);
  PARAMETERS(READ)
  trace_open(argv[1], argv[2]);
  memory_create();
  bool samples = warm_up() > config.sample_above, have_met = false;
  for (Stage stage; trace_next(&stage);) {
    int64_t lines_before = dram_lines, length = longest_share(&stage);
    begin(&stage);
    Cycle cycles = samples && length > 2 * (SETTLE + WINDOW) ? time_samples(&stage) : time_whole();
    // Threads meet after a shared stage, and before it too if one has since worked alone.
    int barriers = sharing == 1 ? 0 : have_met ? 1 : 2;
    have_met = sharing > 1 || (have_met && length < config.barrier_cycles / 10);
    printf("%d %d %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64, stage.is_marked, barriers,
           cycles + barriers * config.barrier_cycles, length, dram_lines - lines_before, written_lines, shared_lines);
    parts_print();
    putchar('\n');
  }
  return 0;
}
