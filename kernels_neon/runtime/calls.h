// An inference, worked out beforehand as a flat list of kernel calls.
#ifndef EDGEQ_CALLS_H
#define EDGEQ_CALLS_H

#include "memory.h"

typedef struct {
  EqKernel *kernel;
  uint8_t *pointers[EQ_POINTERS];
  int32_t strides[EQ_POINTERS];  // from one repeat to the next
  uint32_t count, repeats;
  uint32_t cold_bytes;  // of the kernel's code, to ask for first
  const EqJob *job;  // that it is a part of; NULL for a hook
  bool is_float16;
} EqCall;

typedef struct {
  EqCall *calls;
  size_t length, capacity;
  bool out_of_memory, has_float16;
  uint32_t *fault_word;  // where an overflow of float16 is noted
} EqCallList;

// Adds the job's units from `unit` up to `end`.
void eq_calls_add_units(EqCallList *list, const EqMemory *memory, const EqJob *job, uint64_t unit, uint64_t end);

#define EQ_UNUSED __attribute__((unused))
#define EQ_HOOK(name)                                                                                       \
  static void name(EQ_UNUSED const void *source, EQ_UNUSED void *context, EQ_UNUSED const void *parameters, \
                   EQ_UNUSED const void *second, EQ_UNUSED size_t count)

// Adds a call of a function that EQ_HOOK defines.
void eq_calls_add_hook(EqCallList *list, EqKernel *hook, void *context, uint32_t count);

void eq_calls_run(const EqCallList *list, size_t first, size_t end);

// Naming them as changed saves x19 to x24 and v8 to v15 once, and not in every kernel.
static inline void eq_invoke(const EqCall *call, int64_t repeat) {
  register uint8_t *x0 __asm__("x0") = call->pointers[0] + repeat * call->strides[0];
  register uint8_t *x1 __asm__("x1") = call->pointers[1] + repeat * call->strides[1];
  register uint8_t *x2 __asm__("x2") = call->pointers[2] + repeat * call->strides[2];
  register uint8_t *x3 __asm__("x3") = call->pointers[3] + repeat * call->strides[3];
  register size_t x4 __asm__("x4") = call->count;
  register uint8_t *x5 __asm__("x5") = call->pointers[4] + repeat * call->strides[4];
  register EqKernel *x6 __asm__("x6") = call->kernel;
  __asm__ volatile("blr x6"
                   : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3), "+r"(x4), "+r"(x5), "+r"(x6)
                   :
                   : "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
                     "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x30",
                     "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10",
                     "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21",
                     "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "cc",
                     "memory");
}

#endif
