#include "runs.h"

topk_runs topk_plan_runs(int rank, int64_t size, const int64_t *count, const int64_t *from_shape,
                         const int64_t *to_shape) {
  topk_runs runs = {.bytes = size};
  int64_t from_step = size, to_step = size;
  for (int d = rank - 1; d >= 0; from_step *= from_shape[d], to_step *= to_shape[d], d--) {
    struct topk_level *last = runs.levels ? &runs.level[runs.levels - 1] : NULL;
    if (count[d] == 1)
      continue;
    if (!last && from_step == runs.bytes && to_step == runs.bytes)
      runs.bytes *= count[d];
    else if (last && from_step == last->count * last->from_step &&
             to_step == last->count * last->to_step)
      last->count *= count[d];
    else
      runs.level[runs.levels++] = (struct topk_level){count[d], from_step, to_step};
  }
  return runs;
}

/* Covers a run of `width` to 2 * `width` bytes with two moves, which is quicker than a call. */
static inline void copy_short(struct topk_level level, size_t bytes, size_t width, const char *from,
                              char *to) {
  for (int64_t i = 0; i < level.count; i++) {
    memcpy(to + i * level.to_step, from + i * level.from_step, width);
    memcpy(to + i * level.to_step + bytes - width, from + i * level.from_step + bytes - width,
           width);
  }
}

void topk_copy_runs(const topk_runs *runs, int levels, const char *from, char *to) {
  const size_t bytes = (size_t)runs->bytes;
  if (levels == 0) {
    if (from)
      memcpy(to, from, bytes);
    else
      memset(to, 0, bytes);
    return;
  }
  const struct topk_level level = runs->level[levels - 1];
  if (levels > 1 || !from || bytes > 32)
    for (int64_t i = 0; i < level.count; i++)
      topk_copy_runs(runs, levels - 1, from ? from + i * level.from_step : NULL,
                     to + i * level.to_step);
  else if (bytes >= 16)
    copy_short(level, bytes, 16, from, to);
  else if (bytes >= 8)
    copy_short(level, bytes, 8, from, to);
  else if (bytes >= 4)
    copy_short(level, bytes, 4, from, to);
  else if (bytes >= 2)
    copy_short(level, bytes, 2, from, to);
  else
    copy_short(level, bytes, 1, from, to);
}
