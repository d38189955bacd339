// Counts the cache lines that several cores write between two barriers.
#include "model.h"

enum { SEVERAL = MOST_CORES, WRITER_BITS = 4, STACK_REACH = 32 << 10 };

int64_t written_lines, shared_lines;
static uint32_t stage, stack;
static uint32_t writers[BLOCK_BIT >> LINE_BITS];  // for each line, its latest stage and who wrote it then

void sharing_begin_stage(void) { stage++, written_lines = shared_lines = 0; }

static void note_line(int core, uint32_t line) {
  uint32_t *writer = &writers[line], own = stage << WRITER_BITS | core, several = stage << WRITER_BITS | SEVERAL;
  if (*writer >> WRITER_BITS != stage) *writer = own, written_lines++;
  else if (*writer != own && *writer != several) *writer = several, shared_lines++;
}

void sharing_note_stack(uint32_t address) { stack = address; }

// A recording has one stack, where each thread would have its own. Kernels reach it by any register.
void sharing_note_store(int core, uint32_t address, int size) {
  if (address - (stack - STACK_REACH) < 2 * STACK_REACH) return;
  note_line(core, address >> LINE_BITS), note_line(core, ((address + size - 1) & ~BLOCK_BIT) >> LINE_BITS);
}
