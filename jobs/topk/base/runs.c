#include "runs.h"

topk_runs topk_plan_strided_runs(int dimensions, int64_t size, const int64_t *count,
                                 const int64_t *from_shape, const int64_t *to_strides) {
  topk_runs runs = {.bytes = size};
  int64_t from_step = size;
  for (int d = dimensions - 1; d >= 0; from_step *= from_shape[d--]) {
    const int64_t to_step = to_strides[d] * size;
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

topk_runs topk_plan_runs(int dimensions, int64_t size, const int64_t *count,
                         const int64_t *from_shape, const int64_t *to_shape) {
  int64_t to_strides[TOPK_MAX_DIMENSIONS];
  topk_strides_of(dimensions, to_shape, to_strides);
  return topk_plan_strided_runs(dimensions, size, count, from_shape, to_strides);
}

void topk_copy_runs(const topk_runs *runs, int levels, const char *from, char *to) {
  if (levels == 0) {
    memcpy(to, from, (size_t)runs->bytes);
    return;
  }
  const struct topk_level level = runs->level[levels - 1];
  for (int64_t i = 0; i < level.count; i++)
    topk_copy_runs(runs, levels - 1, from + i * level.from_step, to + i * level.to_step);
}

static void fill_levels(const topk_runs *runs, int levels, const void *element, int64_t size,
                        char *to) {
  if (levels > 0) {
    const struct topk_level level = runs->level[levels - 1];
    for (int64_t i = 0; i < level.count; i++)
      fill_levels(runs, levels - 1, element, size, to + i * level.to_step);
    return;
  }
  memcpy(to, element, (size_t)size);
  for (int64_t done = size; done < runs->bytes; done *= 2)
    memcpy(to + done, to, (size_t)topk_min(done, runs->bytes - done));
}

void topk_fill_box(int dimensions, const int64_t *count, const void *element, int64_t size,
                   char *to, const int64_t *strides) {
  const topk_runs runs = topk_plan_strided_runs(dimensions, size, count, count, strides);
  fill_levels(&runs, runs.levels, element, size, to);
}
