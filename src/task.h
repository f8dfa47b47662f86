/* One selection call as a back end gets it: checked, with the defaults filled in and every pointer
 * in the back end's own memory. Compiled as C and as CUDA. */
#ifndef TOPK_TASK_H
#define TOPK_TASK_H

#include "finish.h"

/* Back ends count a task's columns in 32 bits; longer rows reach them piece by piece. */
#define TOPK_MAX_TASK_COLUMNS ((int64_t)1 << 30)

typedef struct topk_task {
  topk_query query;
  const void *data;
  int64_t rows;
  int64_t columns;
  int64_t inner;
  int64_t row_stride;
  int64_t column_stride; /* at least inner */
  int64_t first_column;
  const int64_t *column_ids;
  const int64_t *targets; /* NULL unless a target output is wanted */
  const void *target_values;
  const int64_t *lengths;
  int64_t first_position; /* the global index from which lengths count: 1 in Fortran, else 0 */
  topk_sink sink;
  const void *uniforms;                 /* NULL unless sample is wanted */
  const struct topk_producer *producer; /* NULL unless the data is yet to be made */
} topk_task;

/* Where a selection's target stands among a task's columns. */
typedef struct topk_target {
  double value;   /* known unless the state is TOPK_TARGET_UNCOUNTED */
  int64_t given;  /* as the caller gave it, or -1 if ignored */
  int64_t column; /* columns before this one have lower indices, and so win a tie */
  int64_t state;
} topk_target;

/* The offset in the data of a selection's first element. */
TOPK_SHARED int64_t topk_origin(const topk_task *task, int64_t row, int64_t inner_index) {
  return row * task->row_stride + inner_index;
}

/* A column's global index, which is negative if the column is skipped. */
TOPK_SHARED int64_t topk_index_of(const topk_task *task, int64_t column) {
  return task->column_ids ? task->column_ids[column] : task->first_column + column;
}

/* The first column that is not skipped and has at least this index, or else the end. */
TOPK_SHARED int64_t topk_column_of(const topk_task *task, int64_t index) {
  if (!task->column_ids)
    return topk_min(topk_max(index - task->first_column, 0), task->columns);
  int64_t found = task->columns;
  for (int64_t low = 0, high = task->columns; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    int64_t unskipped = middle;
    while (unskipped < high && task->column_ids[unskipped] < 0)
      unskipped++;
    if (unskipped < high && task->column_ids[unskipped] < index) {
      low = unskipped + 1;
    } else {
      found = unskipped < high ? unskipped : found;
      high = middle;
    }
  }
  return found;
}

/* A selection's length, from 0 to more than any index. */
TOPK_SHARED int64_t topk_length_of(const topk_task *task, int64_t selection) {
  const int64_t unlimited = INT64_MAX / 2;
  return task->lengths ? topk_min(topk_max(task->lengths[selection], 0), unlimited) : unlimited;
}

/* How many of the task's columns lie within the selection's length. */
TOPK_SHARED int64_t topk_columns_within(const topk_task *task, int64_t selection) {
  return task->lengths
             ? topk_column_of(task, task->first_position + topk_length_of(task, selection))
             : task->columns;
}

TOPK_SHARED topk_target topk_find_target(const topk_task *task, int64_t row, int64_t inner_index) {
  const int64_t selection = row * task->inner + inner_index;
  topk_target target = {0, 0, 0, 0};
  if (!task->targets)
    return target;
  target.given = topk_max(task->targets[selection], -1);
  if (target.given < 0)
    return target;
  target.state = TOPK_TARGET_GIVEN;
  const int64_t index = target.given - task->query.index_base;
  if (task->lengths && index >= task->first_position + topk_length_of(task, selection))
    target.state |= TOPK_TARGET_CUT;
  target.column = topk_column_of(task, index);
  if (target.column < task->columns && topk_index_of(task, target.column) == index) {
    target.state |= TOPK_TARGET_FOUND;
    target.value =
        topk_load(task->data, task->query.type,
                  topk_origin(task, row, inner_index) + target.column * task->column_stride);
  } else if (task->target_values) {
    target.value = topk_load(task->target_values, topk_real_type(task->query.type), selection);
  } else {
    target.state |= TOPK_TARGET_UNCOUNTED;
  }
  return target;
}

/* Writes x at the selection's target to values, if the target is among the task's columns. */
TOPK_SHARED void topk_look_up_target(const topk_task *task, int64_t selection, void *values) {
  const topk_target target =
      topk_find_target(task, selection / task->inner, selection % task->inner);
  if (target.state & TOPK_TARGET_FOUND)
    topk_put_real(&task->query, values, selection, target.value);
}

/* Records what the options say of a selection, which must be the same in all that it merges with.
 */
TOPK_SHARED void topk_note_options(topk_summary *summary, const topk_task *task, int64_t selection,
                                   const topk_target *target) {
  summary->target_value = target->value;
  summary->target = target->given;
  summary->target_state = target->state;
  summary->length_plus_1 = task->query.ragged ? topk_length_of(task, selection) + 1 : 0;
}

#endif
