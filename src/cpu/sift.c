/* This file does the pass of common/sift.h over host memory. */
#include "common/sift.h"

#include <pthread.h>

#include "operations.h"
#include "state.h"
#include "threads.h"

enum {
  SPAN_COLUMNS = 4096, /* A span's marked columns are still in the first-level cache. */
  HELD_CANDIDATES = 256,
  /* A candidate or a sampled cell takes about as long as so many elements of a vector pass. */
  ELEMENTS_PER_CANDIDATE = 16
};

typedef struct sifting {
  const topk_sift_task *task;
  const topk_kernels *kernels; /* NULL for the reference */
  pthread_mutex_t *lock;       /* for the task's histogram */
} sifting;

/* A sieve has what one worker has found, and has not yet added to the task's results. */
typedef struct sieve {
  topk_sift_task task;
  int64_t piece;
  int64_t ahead; /* in that piece */
  int64_t held_count;
  topk_candidate held[HELD_CANDIDATES];
  topk_histogram histogram; /* but for `inside`, which the task's own counts */
} sieve;

INLINE void turn_to_piece(sieve *own, int64_t piece) {
  if (own->ahead)
    __atomic_fetch_add(&own->task.ahead[own->piece], own->ahead, __ATOMIC_RELAXED);
  own->piece = piece;
  own->ahead = 0;
}

__attribute__((noinline)) static void keep_held(sieve *own) {
  const topk_sift_task task = own->task;
  const int64_t count = own->held_count;
  uint64_t extremes[TOPK_EXTREMES];
  memcpy(extremes, own->histogram.extremes, sizeof extremes);
  for (const topk_candidate *held = own->held; held < own->held + count; held++) {
    topk_widen_extremes(extremes, *held);
    own->histogram.bins[topk_bin_of(&task, topk_item_of(held->high, held->low))]++;
  }
  memcpy(own->histogram.extremes, extremes, sizeof extremes);
  const int64_t at = __atomic_fetch_add(&task.histogram->inside, count, __ATOMIC_RELAXED);
  if (at + count <= task.capacity)
    memcpy(task.kept + at, own->held, (size_t)count * sizeof *own->held);
  own->held_count = 0;
}

/* It has no branch on the item, which could not be predicted. */
INLINE void offer(sieve *own, topk_candidate candidate) {
  const topk_item item = topk_item_of(candidate.high, candidate.low);
  const int64_t is_ahead = item > own->task.window.ceiling;
  if (candidate.piece != own->piece)
    turn_to_piece(own, candidate.piece);
  own->ahead += is_ahead;
  own->held[own->held_count] = candidate;
  own->held_count += (item > own->task.window.floor) - is_ahead;
  if (own->held_count == HELD_CANDIDATES)
    keep_held(own);
}

INLINE void offer_column(sieve *own, const topk_piece *piece, int64_t column) {
  offer(own, topk_candidate_at(&own->task.query, own->task.query.type, piece, column));
}

/* Returns the cut that a span's items pass if they exceed this item and its tie. */
static topk_cut cut_above(topk_item item, const topk_piece *piece, int64_t first) {
  const int64_t index = topk_item_index(item), past_first = index - piece->first_column;
  const int64_t column =
      piece->indices ? topk_cells_below(piece->indices, past_first) : topk_max(past_first, 0);
  return (topk_cut){topk_item_key(item), piece->column_ids ? index : column - first};
}

static void sift_span(sieve *own, const topk_kernels *kernels, const topk_piece *piece,
                      int64_t first, int64_t count) {
  const topk_sift_task *task = &own->task;
  const int64_t skipped_bytes = piece->offsets ? 0 : first * topk_type_size(task->query.type);
  const topk_span span = {.data = (const char *)piece->data + skipped_bytes,
                          .columns = kernels ? count - count % TOPK_MARKS : 0,
                          .ids = piece->column_ids ? piece->column_ids + first : NULL,
                          .offsets = piece->offsets,
                          .first_cell = first};
  uint64_t marks[SPAN_COLUMNS / TOPK_MARKS];
  if (piece->number != own->piece)
    turn_to_piece(own, piece->number);
  if (span.columns)
    own->ahead +=
        kernels->classify(&task->query, &span, cut_above(task->window.ceiling, piece, first),
                          cut_above(task->window.floor, piece, first), marks);
  for (int64_t word = 0; word < span.columns / TOPK_MARKS; word++)
    for (uint64_t left = marks[word]; left; left &= left - 1)
      offer_column(own, piece, first + word * TOPK_MARKS + __builtin_ctzll(left));
  for (int64_t column = span.columns; column < count; column++)
    offer_column(own, piece, first + column);
}

static void sift_cells(sieve *own, const topk_kernels *kernels, int64_t begin, int64_t end) {
  const topk_piece *piece = own->task.pieces;
  for (int64_t cell = begin, count; cell < end; cell += count) {
    piece = topk_piece_holding(&own->task, piece, cell);
    const int64_t first = cell - piece->cells_before;
    count = topk_min(topk_min(end - cell, piece->columns - first), SPAN_COLUMNS);
    sift_span(own, kernels, piece, first, count);
  }
}

/* Each sampled cell misses the cache, so a batch of them is requested before any is read. */
static void sift_sample(sieve *own, int64_t begin, int64_t end) {
  enum { BATCH = 64 };
  const topk_sift_task *task = &own->task;
  const int64_t size = topk_type_size(task->query.type);
  const topk_piece *piece = task->pieces, *pieces[BATCH];
  int64_t columns[BATCH];
  for (int64_t first = begin; first < end; first += BATCH) {
    int count = 0;
    for (; count < topk_min(BATCH, end - first); count++) {
      const int64_t cell = topk_sampled_cell(task, first + count);
      if (cell >= task->count)
        break;
      pieces[count] = piece = topk_piece_holding(task, piece, cell);
      columns[count] = cell - piece->cells_before;
      __builtin_prefetch((const char *)piece->data +
                         topk_map_column(piece->offsets, columns[count]) * size);
      if (piece->column_ids)
        __builtin_prefetch(piece->column_ids + columns[count]);
    }
    for (int i = 0; i < count; i++)
      offer_column(own, pieces[i], columns[i]);
  }
}

__attribute__((flatten)) static void sift_part(const void *argument, int worker, int64_t begin,
                                               int64_t end) {
  const sifting *call = argument;
  const topk_sift_task *task = call->task;
  sieve own = {.task = *task};
  (void)worker;
  if (task->candidates) {
    for (int64_t i = begin; i < end; i++)
      offer(&own, task->candidates[i]);
  } else if (task->step > 1) {
    sift_sample(&own, begin, end);
  } else {
    sift_cells(&own, call->kernels, begin, end);
  }
  keep_held(&own);
  turn_to_piece(&own, 0);
  pthread_mutex_lock(call->lock);
  topk_add_histogram(task->histogram, &own.histogram);
  pthread_mutex_unlock(call->lock);
}

topk_status topk_cpu_sift(topk_context *context, const topk_sift_task *task) {
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  sifting call = {task, NULL, &lock};
  const int64_t items = task->candidates ? task->count : topk_ceil_div(task->count, task->step);
  if (context->backend->is_remote) {
    const topk_instruction_set *sets;
    const int fastest = topk_instruction_sets(&sets) - 1;
    call.kernels = task->query.type == TOPK_F64 ? sets[fastest].doubles : sets[fastest].floats;
    sift_part(&call, 0, 0, items);
    return TOPK_OK;
  }
  call.kernels = topk_kernels_for(context, task->query.type);
  const int64_t cost = task->candidates || task->step > 1 ? ELEMENTS_PER_CANDIDATE : 1;
  topk_divide_work(context, topk_workers_for(context, items * cost), items, sift_part, &call);
  return TOPK_OK;
}
