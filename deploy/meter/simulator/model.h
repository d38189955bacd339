// The timing model. It does not step through cycles: each instruction, in program order, is given the
// cycle at which it can issue and the cycle at which its result is ready.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t Cycle;
static inline Cycle later(Cycle a, Cycle b) { return a > b ? a : b; }

// Those of a core are explained in boards/cores, and the others in simulation.py.
#define PARAMETERS(X)                                                                                        \
  X(in_order) X(width) X(instructions_past_miss) X(loads_stall_vectors) X(reorder_entries) X(queue_entries)  \
  X(vector_renames) X(mispredict_cycles) X(branch_history_bits) X(l1i_kib) X(l1i_ways) X(l1i_ahead_lines)    \
  X(l1d_kib) X(l1d_ways) X(l1d_is_random) X(miss_buffers) X(store_buffers) X(private_l2_kib)                 \
  X(private_l2_ways) X(private_l2_latency) X(private_l2_line_cycles) X(last_level_kib) X(last_level_ways)    \
  X(last_level_is_random) X(last_level_latency) X(last_level_line_cycles) X(dram_latency)                    \
  X(dram_read_line_cycles) X(dram_write_line_cycles) X(page_kib) X(tlb_entries) X(prefetch_streams)          \
  X(prefetch_stride_lines) X(prefetch_l1_strides) X(prefetch_l2_strides) X(prefetch_crosses_pages)           \
  X(prefetch_for_stores) X(cores) X(barrier_cycles) X(with_memory) X(sample_above)

#define DECLARE(name) int name;
typedef struct {
  PARAMETERS(DECLARE)
} Parameters;
extern Parameters config;

// These mirror instruction.py, which explains them.
enum { INTEGER, VECTOR, LOAD, STORE, PREFETCH, BRANCH };
enum { NO_WRITEBACK, BY_CONSTANT, BY_REGISTER };
enum { FULL_WIDTH = 1, FMA = 2, INSERTS = 4, TO_L2 = 8, VECTOR_DATA = 16, CONDITIONAL = 32 };
enum { STARTS_SHARE = 64, ENDS_STAGE = 128, STARTS_PART = 256 };
enum { NONE = -1, UNTIMED = -1, STACK_POINTER = 31, REGISTERS = 65, MOST_CORES = 8 };
typedef struct {
  int32_t unit, traits, latency, busy, pipes, second_pipes, slots, renames;
  int32_t accumulator, accumulator_latency, family;
  int32_t size, base, offset, writeback, copies, step;
  int32_t result_count, source_count, results[4], sources[6];
} Instruction;

typedef struct {
  uint32_t address, length;
  const Instruction *instructions;
  int32_t traits;  // of all its instructions
} Block;

// Every call names its core by number, and keeps that core's state to itself.

// pipeline.c. When a core's latest instruction issued (in order) or was dispatched (out of order).
extern Cycle now[MOST_CORES];
void pipeline_enter(int core, const Block *previous, const Block *block, bool is_timed);
void pipeline_execute(int core, const Instruction *, const uint32_t *address);  // NULL if it touched no memory

// memory.c. Each call takes the cycle of the request, and some give the cycle of the answer.
void memory_create(void);
Cycle memory_fetch(int core, const Block *, Cycle, bool is_timed);
Cycle memory_load(int core, uint32_t address, int size, Cycle);
Cycle memory_store(int core, uint32_t address, int size, Cycle);
void memory_prefetch(int core, uint32_t address, bool to_l2, Cycle);
void memory_touch(int core, uint32_t address, int size, bool is_store);  // untimed, to keep the caches warm
void memory_idle(Cycle);                                                 // every bus is free from then on

// caches.c. A bus is the cycle at which it is next free.
enum { LINE_BITS = 6, LINE_BYTES = 1 << LINE_BITS };
typedef struct {
  uint32_t line;
  bool is_dirty, is_prefetched;
  Cycle ready;
  int64_t used;
} Entry;
typedef struct Cache {
  Entry *entries;
  int sets, ways;
  bool is_random;
  struct Cache *outer;
  Cycle *bus;  // over which it evicts lines
  int eviction_cycles;
} Cache;
extern int64_t dram_lines;  // read and written
Cache cache_create(int kib, int ways, bool is_random, Cache *outer, Cycle *bus, int eviction_cycles);
Entry *cache_find(const Cache *, uint32_t line);
Entry *cache_insert(Cache *, uint32_t line, Cycle at, Cycle ready);
void cache_write(Cache *, uint32_t line, Cycle at);
Cycle occupy(Cycle *bus, Cycle at, int cycles);  // gives the cycle at which the transfer starts
static inline uint32_t page_of(uint32_t line) { return line >> __builtin_ctz(config.page_kib * 1024 / LINE_BYTES); }

// pointers.c
void pointers_follow(int core, const Instruction *, const uint32_t *address, Cycle);

// sharing.c. Counts the lines that a stage writes, and those of them that several cores write.
extern int64_t written_lines, shared_lines;
void sharing_begin_stage(void);
void sharing_note_stack(uint32_t address);
void sharing_note_store(int core, uint32_t address, int size);

// parts.c. A share may go through several layers, with a mark before the part of each.
void parts_begin_stage(void);
void parts_enter(int core, const Block *, bool is_timed);
void parts_print(void);  // the estimated cycles of each, share after share

// trace.c
typedef struct {
  const uint32_t *start, *end;
  int64_t instructions;
} Share;
// Threads work on their shares at once, and then wait for each other. One share is serial code.
typedef struct {
  Share shares[MOST_CORES];
  int share_count;
  bool is_marked;  // it lies between the program's marks
} Stage;
extern const Block *blocks;
void trace_open(const char *trace_path, const char *code_path);
void trace_rewind(void);
bool trace_next(Stage *);  // false at the end
#define BLOCK_BIT 0x80000000u
static inline const Block *block_at(const uint32_t *word) { return &blocks[(*word & ~BLOCK_BIT) - 1]; }

// The seed is fixed, so the same trace always gives the same figure.
static inline uint32_t random_16_bits(uint32_t *state) { return (*state = *state * 1664525 + 1013904223) >> 16; }
