// Sums of codes over a window of pixels, 16 channels at a time.
#include "kernel.h"

// 256 codes of any value fit an int16.
enum { INT16_TERMS = 256, MOST_FLOAT_DIVISOR = 4096 };

typedef struct {
  int32_t rows, row_pitch, pitch, width, channels;
  int32_t filter_width, stride, left, target_width, target_pitch;
  int32_t source_step, target_step, low, high;
  int32_t stored_offset;  // 128 when the model's codes are uint8, which rounds differently
  CodeTable table;
} Pool;

typedef struct {
  int32_t rows, row_pitch, columns, pitch, channels, source_step;
  int32_t bias, left_shift, multiplier, right_shift, zero_point;
  CodeTable table;
} Sum;

static inline int32x4x4_t window_sums(const int8_t *corner, int32_t rows, int32_t row_pitch,
                                      int32_t columns, int32_t pitch, int32_t start) {
  int32x4_t first = vdupq_n_s32(start);
  int32x4x4_t sums = {{first, first, first, first}};
  if (row_pitch == (int64_t)columns * pitch) columns *= rows, rows = 1;  // as in a global pool
  for (int32_t row = 0; row < rows; row++) {
    const int8_t *pixel = corner + (ptrdiff_t)row * row_pitch;
    for (int32_t left = columns; left > 0; left -= INT16_TERMS) {
      int16x8_t low = vdupq_n_s16(0), high = low;
      for (int32_t terms = least(left, INT16_TERMS); terms; terms--, pixel += pitch) {
        int8x16_t codes = vld1q_s8(pixel);
        low = vaddw_s8(low, vget_low_s8(codes)), high = vaddw_high_s8(high, codes);
      }
      sums.val[0] = vaddw_s16(sums.val[0], vget_low_s16(low));
      sums.val[1] = vaddw_high_s16(sums.val[1], low);
      sums.val[2] = vaddw_s16(sums.val[2], vget_low_s16(high));
      sums.val[3] = vaddw_high_s16(sums.val[3], high);
    }
  }
  return sums;
}

// Ties go away from zero. The added half keeps the float product clear of every whole number.
static inline int32x4_t divide_rounding(int32x4_t sums, int32_t divisor) {
  int32x4_t size = vaddq_s32(vabsq_s32(sums), vdupq_n_s32(divisor / 2));
  if (divisor <= MOST_FLOAT_DIVISOR)
    size = vcvtq_s32_f32(vmulq_n_f32(vaddq_f32(vcvtq_f32_s32(size), vdupq_n_f32(0.5f)), 1.0f / divisor));
  else
    size /= divisor;
  return vbslq_s32(vcltzq_s32(sums), vnegq_s32(size), size);
}

static inline int8x16_t average(const Pool *p, const int8_t *corner, int32_t columns) {
  int32_t cells = p->rows * columns;
  int32x4x4_t sums = window_sums(corner, p->rows, p->row_pitch, columns, p->pitch, p->stored_offset * cells);
  for (int i = 0; i < 4; i++)
    sums.val[i] = vsubq_s32(divide_rounding(sums.val[i], cells), vdupq_n_s32(p->stored_offset));
  return saturate_to_codes(sums);
}

// A unit is one output row. `source` is the first row of its window that is not padding.
KERNEL(eq_average_pool_int8, int8_t, int8_t, Pool) {
  for (; count--; source += p->source_step, target += p->target_step) {
    for (int32_t x = 0; x < p->target_width; x++) {
      int32_t start = x * p->stride - p->left, first = greatest(start, 0);
      int32_t columns = least(start + p->filter_width, p->width) - first;
      for (int32_t c = 0; c < p->channels; c += 16) {
        int8x16_t codes = average(p, source + first * p->pitch + c, columns);
        codes = vminq_s8(vmaxq_s8(codes, vdupq_n_s8(p->low)), vdupq_n_s8(p->high));
        store_codes(target + x * p->target_pitch + c, map_codes(&p->table, codes), p->channels - c);
      }
    }
  }
}

static inline int32_t contiguous_sum(const int8_t *corner, const Sum *p) {
  int32_t sum = p->bias;
  for (int32_t row = 0; row < p->rows; row++, corner += p->row_pitch) {
    int32_t at = 0;
    for (; at + 16 <= p->columns; at += 16) sum += vaddlvq_s8(vld1q_s8(corner + at));
    for (; at < p->columns; at++) sum += corner[at];
  }
  return sum;
}

// A unit is `channels` neighbouring results.
KERNEL(eq_sum_int8, int8_t, int8_t, Sum) {
  for (; count--; source += p->source_step, target += p->channels) {
    for (int32_t c = 0; c < p->channels; c += 16) {
      int32x4x4_t sums = {0};
      if (p->pitch == 1)
        sums.val[0] = vdupq_n_s32(contiguous_sum(source, p));
      else
        sums = window_sums(source + c, p->rows, p->row_pitch, p->columns, p->pitch, p->bias);
      for (int i = 0; i < 4; i++)
        sums.val[i] = vqaddq_s32(rescale(sums.val[i], p->left_shift, p->multiplier, p->right_shift),
                                 vdupq_n_s32(p->zero_point));
      store_codes(target + c, map_codes(&p->table, saturate_to_codes(sums)), p->channels - c);
    }
  }
}

// The same for int16, eight channels at a time. Pitches stay in bytes.
static inline int32x4x2_t wide_sums(const int8_t *corner, int32_t rows, int32_t row_pitch, int32_t columns, int32_t pitch) {
  int32x4x2_t sums = {0};
  for (; rows--; corner += row_pitch) {
    for (ptrdiff_t column = 0; column < columns; column++) {
      int16x8_t codes = vreinterpretq_s16_s8(vld1q_s8(corner + column * pitch));
      sums.val[0] = vaddw_s16(sums.val[0], vget_low_s16(codes)), sums.val[1] = vaddw_high_s16(sums.val[1], codes);
    }
  }
  return sums;
}

static inline int16x8_t saturate_to_wide(int32x4x2_t values) {
  return vqmovn_high_s32(vqmovn_s32(values.val[0]), values.val[1]);
}

// In double precision, the added half keeps the product clear of every whole number.
static inline int32x4_t divide_wide(int32x4_t sums, int32_t divisor, double inverse) {
  int32x4_t size = vabsq_s32(sums);
  double offset = divisor / 2 + 0.5;
  int64x2_t low = vcvtq_s64_f64((vcvtq_f64_s64(vmovl_s32(vget_low_s32(size))) + offset) * inverse);
  int64x2_t high = vcvtq_s64_f64((vcvtq_f64_s64(vmovl_high_s32(size)) + offset) * inverse);
  size = vmovn_high_s64(vmovn_s64(low), high);
  return vbslq_s32(vcltzq_s32(sums), vnegq_s32(size), size);
}

KERNEL(eq_average_pool_int16, int8_t, int8_t, Pool) {
  for (; count--; source += p->source_step, target += p->target_step) {
    for (int32_t x = 0; x < p->target_width; x++) {
      int32_t start = x * p->stride - p->left, first = greatest(start, 0);
      int32_t columns = least(start + p->filter_width, p->width) - first, cells = p->rows * columns;
      for (int32_t at = 0; at < 2 * p->channels; at += 16) {
        int32x4x2_t sums = wide_sums(source + first * p->pitch + at, p->rows, p->row_pitch, columns, p->pitch);
        for (int i = 0; i < 2; i++) sums.val[i] = divide_wide(sums.val[i], cells, 1.0 / cells);
        int16x8_t codes = vminq_s16(vmaxq_s16(saturate_to_wide(sums), vdupq_n_s16(p->low)), vdupq_n_s16(p->high));
        store_codes(target + x * p->target_pitch + at, vreinterpretq_s8_s16(codes), 2 * p->channels - at);
      }
    }
  }
}

static inline int32x4_t contiguous_wide_sum(const int8_t *corner, const Sum *p) {
  const int32_t whole = (2 * p->columns - 1) & ~15;
  int32x4_t sums = vdupq_n_s32(0);
  for (int32_t row = 0; row < p->rows; row++, corner += p->row_pitch) {
    for (int32_t at = 0; at < whole; at += 16) sums = vpadalq_s16(sums, vreinterpretq_s16_s8(vld1q_s8(corner + at)));
    sums = vpadalq_s16(sums, vreinterpretq_s16_s8(load_codes(corner + whole, 2 * p->columns - whole, 0)));
  }
  return vdupq_n_s32(vaddvq_s32(sums));
}

KERNEL(eq_sum_int16, int8_t, int8_t, Sum) {
  for (; count--; source += p->source_step, target += 2 * p->channels) {
    for (int32_t at = 0; at < 2 * p->channels; at += 16) {
      int32x4x2_t sums = {0};
      if (p->pitch == 2)
        sums.val[0] = contiguous_wide_sum(source, p);
      else
        sums = wide_sums(source + at, p->rows, p->row_pitch, p->columns, p->pitch);
      for (int i = 0; i < 2; i++) sums.val[i] = rescale(sums.val[i], p->left_shift, p->multiplier, p->right_shift);
      store_codes(target + at, vreinterpretq_s8_s16(saturate_to_wide(sums)), 2 * p->channels - at);
    }
  }
}
