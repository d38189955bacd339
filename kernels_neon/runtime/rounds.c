#include "rounds.h"

// A barrier and the cache lines that change hands cost on the order of a thousand cycles.
// schedule/slabs.py has the same figure.
enum { LEAST_CYCLES_FOR_A_THREAD = 4000 };
enum { SLACKS_IN_A_SHARE = 12 };  // a cut may move by one, to the start of a cache line
// In a result of a few lines those starts lie far apart, so a cut may move by this many cycles.
enum { FEW_LINES = 32, SLACK_AMONG_FEW_LINES = 2 * LEAST_CYCLES_FOR_A_THREAD };

const EqProgram *eq_program_for(const EqProgram *program, unsigned threads) {
  return program->in_slabs && threads > 1 && program->threads % threads == 0 ? program->in_slabs : program;
}

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static uint64_t units_of(const EqJob *job) {
  return (uint64_t)job->axes[0].length * job->axes[1].length * job->axes[2].length;
}

static uint64_t job_cycles(const EqJob *job) { return units_of(job) * job->unit_cycles; }

static uint64_t cycles_of(const EqProgram *program, const EqStage *stage) {
  uint64_t cycles = 0;
  for (uint32_t i = 0; i < stage->job_count; i++) cycles += job_cycles(&program->jobs[stage->first_job + i]);
  return cycles;
}

static unsigned threads_worth(const EqProgram *program, const EqStage *stage, unsigned threads) {
  if (stage->slab != EQ_NO_SLAB) return least(program->threads, threads);
  uint64_t units = 0;
  for (uint32_t i = 0; i < stage->job_count; i++) units += units_of(&program->jobs[stage->first_job + i]);
  uint64_t worth = least(cycles_of(program, stage) / LEAST_CYCLES_FOR_A_THREAD, units);
  return worth ? least(worth, threads) : 1;
}

EqRound eq_round_at(const EqProgram *program, const EqStage *first, const EqStage *end, unsigned threads) {
  EqRound round = {first, first + 1, threads_worth(program, first, threads)};
  if (round.shares == 1)
    while (round.end < end && threads_worth(program, round.end, threads) == 1) round.end++;
  else if (first->slab != EQ_NO_SLAB)
    while (round.end < end && round.end->slab >= round.end[-1].slab) round.end++;
  return round;
}

bool eq_share_has(const EqProgram *program, const EqRound *round, unsigned index, const EqStage *stage) {
  return stage->slab == EQ_NO_SLAB || stage->slab * round->shares / program->threads == index;
}

// A job, with the next one if that makes the channels which its blocks leave over. The two write
// the same cache lines, so they are cut at the same pixels.
typedef struct {
  const EqJob *job, *rest;
  uint64_t start, cycles;  // within the stage
} Grid;

static const EqAxis *inner_axis(const EqJob *job) { return &job->axes[EQ_AXES - 1]; }

static int64_t inner_bytes(const EqJob *job) { return (int64_t)inner_axis(job)->length * inner_axis(job)->strides[EQ_TARGET]; }

static bool continues(const EqJob *job, const EqJob *next) {
  for (int axis = 0; axis < EQ_AXES - 1; axis++)
    if (job->axes[axis].length != next->axes[axis].length) return false;
  EqAddress own = job->pointers[EQ_TARGET], other = next->pointers[EQ_TARGET];
  return inner_axis(next)->length == 1 && inner_axis(job)->length < units_of(job) && own.region == other.region &&
         own.offset + inner_bytes(job) == other.offset;
}

static Grid grid_at(const EqJob *job, const EqJob *end, uint64_t start) {
  const EqJob *rest = job + 1 < end && continues(job, job + 1) ? job + 1 : NULL;
  return (Grid){job, rest, start, job_cycles(job) + (rest ? job_cycles(rest) : 0)};
}

// The last axis mostly steps through the channels of several pixels at once. A cut within it then
// divides a line of each pixel, unless pixels and the cut both fall on whole lines.
static bool is_clean_cut(const Grid *grid, uint64_t unit) {
  const EqJob *job = grid->job;
  const EqAxis *inner = inner_axis(job);
  int64_t index = unit % inner->length, pixel = inner_bytes(job) + (grid->rest ? inner_bytes(grid->rest) : 0);
  if (!index) return true;
  bool has_whole_lines = inner->length == units_of(job) || pixel % EQ_CACHE_LINE == 0;
  return has_whole_lines && (job->pointers[EQ_TARGET].offset + index * inner->strides[EQ_TARGET]) % EQ_CACHE_LINE == 0;
}

// The unit nearest to a point of the stage's cycles, or a clean cut within `slack` cycles of it.
static uint64_t cut_at(const Grid *grid, uint64_t cycle, uint64_t slack) {
  uint64_t units = units_of(grid->job), each = grid->cycles / units;
  if (cycle <= grid->start) return 0;
  if (cycle >= grid->start + grid->cycles) return units;
  uint64_t unit = least((cycle - grid->start + each / 2) / each, units);
  // Both ends are clean, so the search never leaves the job.
  for (uint64_t away = 0; away <= least(slack / each, EQ_CACHE_LINE); away++) {
    if (is_clean_cut(grid, unit - away)) return unit - away;
    if (is_clean_cut(grid, unit + away)) return unit + away;
  }
  return unit;
}

static uint64_t slack_in(const EqProgram *program, const EqJob *job, uint64_t share_cycles) {
  uint64_t slack = share_cycles / SLACKS_IN_A_SHARE;
  bool has_few_lines = program->regions[job->pointers[EQ_TARGET].region].size <= FEW_LINES * EQ_CACHE_LINE;
  return has_few_lines && slack < SLACK_AMONG_FEW_LINES ? SLACK_AMONG_FEW_LINES : slack;
}

void eq_share_add(EqCallList *list, const EqProgram *program, const EqMemory *memory, const EqRound *round,
                  unsigned index, const EqStage *stage) {
  unsigned shares = round->shares;
  if (stage->slab != EQ_NO_SLAB) index = 0, shares = 1;
  uint64_t total = cycles_of(program, stage), start = 0;
  uint64_t from = total * index / shares, to = total * (index + 1) / shares;
  for (const EqJob *job = program->jobs + stage->first_job, *end = job + stage->job_count; job < end;) {
    Grid grid = grid_at(job, end, start);
    uint64_t slack = slack_in(program, job, total / shares);
    uint64_t first = cut_at(&grid, from, slack), last = cut_at(&grid, to, slack), blocks = inner_axis(job)->length;
    eq_calls_add_units(list, memory, job, first, last);
    if (grid.rest) eq_calls_add_units(list, memory, grid.rest, first / blocks, last / blocks);
    start += grid.cycles, job += grid.rest ? 2 : 1;
  }
}
