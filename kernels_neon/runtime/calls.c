#include "calls.h"

#include <stdlib.h>

#include "faults.h"

static void add(EqCallList *list, EqCall call) {
  if (list->length == list->capacity) {
    size_t capacity = 2 * list->capacity + 64;
    EqCall *calls = realloc(list->calls, capacity * sizeof *calls);
    if (!calls) {
      list->out_of_memory = true;
      return;
    }
    list->calls = calls, list->capacity = capacity;
  }
  // A hook does no arithmetic that could overflow, so it need not end a watch.
  call.is_float16 = call.job ? call.job->is_float16 : list->length && list->calls[list->length - 1].is_float16;
  list->has_float16 |= call.is_float16;
  list->calls[list->length++] = call;
}

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

// A core asks for code a line or two at a time, and waits for DRAM each time. This asks for it all.
// The first byte is loaded because the meter knows an address only from a load.
static inline void fetch_code(EqKernel *code, size_t size) {
  __asm__ volatile(
      "ldrb wzr, [%0]\n"
      "1: prfm pldl2keep, [%0, #64]\n"
      "prfm pldl2keep, [%0, #128]\n"
      "prfm pldl2keep, [%0, #192]\n"
      "add %0, %0, #192\n"
      "subs %1, %1, #192\n"
      "b.hi 1b"
      : "+r"(code), "+r"(size)
      :
      : "cc");
}

void eq_calls_add_units(EqCallList *list, const EqMemory *memory, const EqJob *job, uint64_t unit, uint64_t end) {
  const EqAxis *axes = job->axes;
  for (uint32_t cold_bytes = job->cold_bytes; unit < end; cold_bytes = 0) {
    uint64_t line = unit / axes[2].length;
    int64_t index[EQ_AXES] = {line / axes[1].length, line % axes[1].length, unit % axes[2].length};
    EqCall call = {.kernel = job->kernel, .count = least(axes[2].length - index[2], end - unit), .job = job};
    call.cold_bytes = cold_bytes;
    bool whole_lines = call.count == axes[2].length;
    call.repeats = whole_lines ? least(axes[1].length - index[1], (end - unit) / call.count) : 1;
    for (int p = 0; p < EQ_POINTERS; p++) {
      call.pointers[p] = eq_address(memory, job->pointers[p]);
      for (int axis = 0; axis < EQ_AXES; axis++) call.pointers[p] += index[axis] * axes[axis].strides[p];
      call.strides[p] = axes[1].strides[p];
    }
    add(list, call);
    unit += (uint64_t)call.count * call.repeats;
  }
}

void eq_calls_add_hook(EqCallList *list, EqKernel *hook, void *context, uint32_t count) {
  add(list, (EqCall){.kernel = hook, .pointers = {NULL, context}, .count = count, .repeats = 1});
}

// Gives the core's sticky flag for overflow, and sets it anew.
static bool swap_overflow_flag(bool is_set) {
  enum { OVERFLOW_FLAG = 1 << 2 };
  uint64_t status;
  __asm__ volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
  bool was_set = status & OVERFLOW_FLAG;
  if (was_set != is_set) __asm__ volatile("msr fpsr, %0" : : "r"(status ^ OVERFLOW_FLAG) : "memory");
  return was_set;
}

static void run(const EqCall *call, const EqCall *end) {
  for (; call < end; call++) {
    if (call->cold_bytes) fetch_code(call->kernel, call->cold_bytes);
    eq_invoke(call, 0);  // apart from the loop, as most calls need no strides
    for (int64_t repeat = 1; repeat < call->repeats; repeat++) eq_invoke(call, repeat);
  }
}

// An activation would turn an overflow into a plausible number, but the flag keeps it at no cost.
// Float32 kernels overflow harmlessly, so the flag counts only over each run of float16 calls.
__attribute__((noinline)) static void run_watching(const EqCall *call, const EqCall *end, uint32_t *fault_word) {
  for (const EqCall *next = call; call < end; call = next) {
    bool is_float16 = call->is_float16, earlier = is_float16 && swap_overflow_flag(false);
    while (next < end && next->is_float16 == is_float16) next++;
    run(call, next);
    if (is_float16 && swap_overflow_flag(earlier)) __atomic_store_n(fault_word, EQ_FLOAT16_OVERFLOW, __ATOMIC_RELAXED);
  }
}

void eq_calls_run(const EqCallList *list, size_t first, size_t end) {
  if (list->has_float16) run_watching(list->calls + first, list->calls + end, list->fault_word);
  else run(list->calls + first, list->calls + end);
}
