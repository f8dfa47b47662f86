#include "targets.h"

#include <inttypes.h>
#include <stdlib.h>

bool targets_read(const job_problem *problem, topk_reader *reader, const job_share *share,
                  int64_t *targets, job_fault *fault) {
  const topk_description *about = problem->sources[SOURCE_TARGETS].about;
  const topk_box box = problem_source_box(problem, SOURCE_TARGETS, &share->batch);
  if (!topk_read_targets(reader, &box, targets, &fault->message))
    return false;
  for (int64_t at = 0; at < share->selections; at++) {
    if (targets[at] == problem->options->ignored_target)
      targets[at] = -1;
    if (targets[at] < problem->columns)
      continue;
    int64_t point[TOPK_MAX_DIMENSIONS];
    box_point(about->dimensions, &box, at, point);
    return FAIL(fault,
                "target %" PRId64 " at %s[%s] in %s is past a row's last index, %" PRId64
                "; targets count from 0, and --ignore-target skips a padding id",
                targets[at], about->path, describe_point(about->dimensions, point).text,
                problem->options->input, problem->columns - 1);
  }
  return true;
}

/* Where in x a selection's target lies. */
static void locate(const job_problem *problem, const job_share *share, int64_t selection,
                   int64_t target, int64_t *point) {
  const box_sides sides = problem_sides(problem, &share->batch);
  const int64_t row = selection / sides.inner;
  box_point(problem->rank, &share->batch,
            (row * sides.columns + target) * sides.inner + selection % sides.inner, point);
}

static int by_probe(const void *a, const void *b) {
  const int64_t left = ((const buffer_visit *)a)->probe, right = ((const buffer_visit *)b)->probe;
  return (left > right) - (left < right);
}

bool targets_look_up(job_loader *loader, const job_share *share, const int64_t *targets,
                     void *values, const atomic_bool *is_cancelled, job_fault *fault) {
  const job_plan *plan = loader->plan;
  const job_problem *problem = plan->problem;
  const cell_grid probes = grid_of(problem->rank, &share->batch, plan->probe);
  buffer_visit *visits = loader->buffers.of[BUFFER_VISITS];
  int64_t point[TOPK_MAX_DIMENSIONS], count = 0;
  for (int64_t selection = 0; selection < share->selections; selection++) {
    if (targets[selection] < 0)
      continue;
    locate(problem, share, selection, targets[selection], point);
    const int64_t cell = grid_cell_at(&plan->column_grid, point);
    if (cell >= share->first_cell && cell < share->end_cell)
      visits[count++] = (buffer_visit){grid_cell_at(&probes, point), selection};
  }
  /* In this order, each chunk is decoded once. */
  qsort(visits, (size_t)count, sizeof *visits, by_probe);
  topk_box box;
  const void *x = NULL;
  for (int64_t i = 0; i < count && !*is_cancelled; i++) {
    if (i == 0 || visits[i].probe != visits[i - 1].probe) {
      grid_take(&probes, visits[i].probe, 1, &box);
      if (!loader_load(loader, &box, &x, fault))
        return false;
    }
    const int64_t selection = visits[i].selection;
    locate(problem, share, selection, targets[selection], point);
    topk_put_real(&problem->query, values, selection,
                  topk_load(x, problem->query.type, box_offset(problem->rank, &box, point)));
  }
  return true;
}
