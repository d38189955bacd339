// A compiled model, as image.py lays it out. The two must change together.
#ifndef EDGEQ_PROGRAM_H
#define EDGEQ_PROGRAM_H

#include <stddef.h>
#include <stdint.h>

enum { EQ_POINTERS = 5, EQ_TARGET = 1, EQ_AXES = 3, EQ_READ_SLACK = 16, EQ_CACHE_LINE = 64 };
enum { EQ_END = -1, EQ_NO_SLAB = -1 };

// Generated kernels also change x19 to x24 and v8 to v15, so only eq_invoke may call one.
// They get a job's fifth pointer after the count.
typedef void EqKernel(const void *source, void *target, const void *parameters, const void *second,
                      size_t count);

typedef struct {
  const uint8_t *constant;  // NULL for a stretch of the arena
  uint32_t arena_offset, size;
} EqRegion;

typedef struct {
  uint32_t region;
  int32_t offset;
} EqAddress;

typedef struct {
  EqAddress start;
  uint32_t size, may_hold_indices;
} EqTensor;

typedef struct {
  uint32_t length;
  int32_t strides[EQ_POINTERS];
} EqAxis;

typedef struct {
  EqKernel *kernel;
  EqAddress pointers[EQ_POINTERS];
  EqAxis axes[EQ_AXES];  // the kernel walks the last itself
  uint32_t unit_cycles;
  uint32_t cold_bytes;  // of the kernel's code, if the caches may have lost it
  uint32_t is_float16;  // so an overflow in it is a fault
} EqJob;

// The stages of a slab run in order on one thread. Slabs follow each other by rising number, and
// may run at once until the number falls.
typedef struct {
  uint32_t first_job, job_count, layer;
  int32_t slab;
} EqStage;

// Stages that run in a row. Then its rings move, and another block follows, or EQ_END.
typedef struct {
  uint32_t first_stage, stage_count, first_ring, ring_count;
  int32_t then, otherwise;
  EqAddress condition;  // a byte, which is read only if those two differ
} EqBlock;

// Every address in the region moves on by `step` bytes, and after `period` bytes is back.
typedef struct {
  uint32_t region, step, period;
} EqRing;

typedef struct {
  const char *key;  // of its signature, or empty
  const EqTensor *inputs, *outputs;
  uint32_t input_count, output_count;
  int32_t first_block;
} EqEntry;

typedef struct EqProgram {
  const char *board;
  const struct EqProgram *in_slabs;  // the same model in a slab for each of `threads`, or NULL
  const struct EqVision *vision;     // NULL unless the model takes a picture
  const EqRegion *regions;
  const EqJob *jobs;
  const EqStage *stages;
  const EqBlock *blocks;
  const EqRing *rings;
  const EqEntry *entries;  // the first is the main graph's
  uint32_t region_count, stage_count, layer_count, block_count, ring_count, entry_count;
  int32_t reset_block;  // gives the state its first values; EQ_END if there is none
  uint32_t arena_bytes, threads;
  EqTensor fault_word;  // holds an EqFault; its size is 0 if the model cannot fail
  EqStage start_up;     // runs once, before any inference
} EqProgram;

#endif
