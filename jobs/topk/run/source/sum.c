#include "sum.h"

int64_t sum_group(const job_problem *problem) {
  return topk_min(logits_of(problem)->chunk[0], problem->partitions);
}

/* The bias is read into the same room, and may be stored wider than x. */
int64_t sum_bytes_per_element(const job_problem *problem) {
  const topk_description *bias = problem->datasets[DATASET_BIAS].about;
  return topk_max(sum_group(problem) * topk_type_size(problem->type), bias ? bias->stored_size : 0);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define DEFINE_ADDING(name, real, integer)                                                         \
  static void name(real *sum, const real *partial, int64_t count, real masked) {                   \
    typedef real reals __attribute__((vector_size(16)));                                           \
    typedef integer flags __attribute__((vector_size(16)));                                        \
    enum { LANES = sizeof(reals) / sizeof(real) };                                                 \
    int64_t at = 0;                                                                                \
    for (reals a, b; at + LANES <= count; at += LANES) {                                           \
      memcpy(&a, sum + at, sizeof a);                                                              \
      memcpy(&b, partial + at, sizeof b);                                                          \
      const flags is_masked = (a == masked) | (b == masked);                                       \
      const flags result =                                                                         \
          (is_masked & (flags)(masked - (reals){0})) | (~is_masked & (flags)(a + b));              \
      memcpy(sum + at, &result, sizeof result);                                                    \
    }                                                                                              \
    for (; at < count; at++)                                                                       \
      sum[at] = sum[at] == masked || partial[at] == masked ? masked : sum[at] + partial[at];       \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_ADDING(add_floats, float, int32_t)
DEFINE_ADDING(add_doubles, double, int64_t)

static bool add_partials(const job_problem *problem, topk_reader *reader, const topk_box *box,
                         char *room, void *sum, topk_message *error) {
  const int64_t count = product(box->count, 0, problem->dimensions);
  const int64_t bytes = count * topk_type_size(problem->type);
  topk_box group = problem_dataset_box(problem, DATASET_LOGITS, box);
  for (; group.start[0] < problem->partitions; group.start[0] += group.count[0]) {
    group.count[0] = topk_min(sum_group(problem), problem->partitions - group.start[0]);
    if (!topk_read_reals(reader, &group, problem->type, room, error))
      return false;
    for (int64_t i = 0; i < group.count[0]; i++)
      if (group.start[0] + i == 0)
        memcpy(sum, room, (size_t)bytes);
      else if (problem->type == TOPK_F64)
        add_doubles(sum, (void *)(room + i * bytes), count, masked_value(problem));
      else
        add_floats(sum, (void *)(room + i * bytes), count, (float)masked_value(problem));
  }
  return true;
}

/* A bias of -inf masks its column in either direction. */
static double scaled(const job_problem *problem, double sum, double beta, double bias) {
  const double masked = masked_value(problem), alpha = problem->options.alpha;
  if (sum == masked || bias == masked || bias == -(double)INFINITY)
    return masked;
  return problem->type == TOPK_F64 ? fma(alpha, sum, beta * bias)
                                   : fmaf((float)alpha, (float)sum, (float)beta * (float)bias);
}

bool sum_read(const job_problem *problem, topk_reader *partials, topk_reader *bias,
              const topk_box *box, void *room, void *x, topk_message *error) {
  const topk_type type = problem->type;
  if (!add_partials(problem, partials, box, room, x, error))
    return false;
  if (!bias && problem->options.alpha == 1)
    return true;
  if (bias) {
    const topk_box stored = problem_dataset_box(problem, DATASET_BIAS, box);
    if (!topk_read_reals(bias, &stored, type, room, error))
      return false;
  }
  /* A bias that is one row repeats along every other dimension. */
  const int64_t count = product(box->count, 0, problem->dimensions);
  const int64_t length = problem->bias_is_row ? box->count[problem->end_axis - 1] : count;
  const int64_t repeats = problem->bias_is_row ? problem_sides(problem, box).inner : 1;
  const double beta = bias ? problem->options.beta : 0;
  for (int64_t at = 0, column = 0; at < count; column = column + 1 < length ? column + 1 : 0)
    for (const int64_t end = at + repeats; at < end; at++)
      topk_store(
          x, type, at,
          scaled(problem, topk_load(x, type, at), beta, bias ? topk_load(room, type, column) : 0));
  return true;
}
