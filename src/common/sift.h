/* Sifting is one pass of the search for the k-th entry. It counts the entries that are ahead of a
 * window, and makes a histogram and a list of those inside it. This header compiles as C and as
 * CUDA. */
#ifndef TOPK_SIFT_H
#define TOPK_SIFT_H

#include "grid_map.h"
#include "record.h"

/* An item is an entry as one number, and the larger item comes first. The high word has the value's
 * key. The low word is the complement of the index and then the sign, so that x can be recovered.
 * Two items that differ only in the sign are a tie. */
__extension__ typedef unsigned __int128 topk_item;

/* A window holds the items above its floor, up to and including its ceiling. The floor is odd, so
 * that it parts no tie. */
typedef struct topk_window {
  topk_item floor;
  topk_item ceiling;
} topk_window;

typedef struct topk_candidate {
  uint64_t high;
  uint64_t low;
  int64_t piece; /* the caller's number for it */
} topk_candidate;

/* A piece is one row with at least one column. */
typedef struct topk_piece {
  const void *data;
  const int64_t *column_ids;
  int64_t columns;
  int64_t first_column;
  int64_t cells_before;         /* in the earlier pieces of its task */
  int64_t number;               /* the caller's */
  const topk_grid_map *offsets; /* These two are as in a task. */
  const topk_grid_map *indices;
} topk_piece;

/* With so many bins, a histogram fits in a short message. */
enum { TOPK_BINS = 480, TOPK_EXTREMES = 4 };

/* A histogram describes the items inside a window. All-zero bytes describe none. */
typedef struct topk_histogram {
  int64_t inside;
  /* These are the greatest high word and low word, and then the greatest of their complements. */
  uint64_t extremes[TOPK_EXTREMES];
  int64_t bins[TOPK_BINS]; /* from the ceiling down */
} topk_histogram;

/* Every pointer is in the back end's own memory, and the results add to what is there. */
typedef struct topk_sift_task {
  topk_query query; /* Only the type, smallest and magnitude are read. */
  topk_window window;
  int shift; /* A bin is 2^shift items wide. */
  /* The task reads `count` candidates, or if there are none, `count` cells of the pieces. */
  const topk_candidate *candidates;
  const topk_piece *pieces;
  int64_t piece_count;
  int64_t count;
  int64_t step; /* Above 1, only one random cell of each run of so many is read. */
  uint64_t seed;
  topk_histogram *histogram;
  int64_t *ahead; /* for each of the caller's pieces */
  /* The items inside are listed here in any order. If they do not all fit, the list means nothing.
   */
  topk_candidate *kept;
  int64_t capacity;
} topk_sift_task;

#define TOPK_SIGN_BIT ((uint64_t)1 << 63)

/* Returns a signed integer that compares as x does in the order, and has the width of the type's
 * reals. Both zeros share one key, as do all NaNs. cpu/vector/keys.h makes the same keys.
 * The magnitude of a negative value is negated without a branch, which could not be predicted. */
TOPK_SHARED int64_t topk_key_of(const topk_query *query, topk_type type, double x) {
  if (type == TOPK_F64) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits = (bits & ~((uint64_t)query->magnitude << 63)) ^ (uint64_t)query->smallest << 63;
    return isnan(x) ? 0x7ff8000000000000 : (int64_t)((bits ^ -(bits >> 63) >> 1) + (bits >> 63));
  }
  const float narrow = (float)x;
  uint32_t bits;
  memcpy(&bits, &narrow, sizeof bits);
  bits = (bits & ~((uint32_t)query->magnitude << 31)) ^ (uint32_t)query->smallest << 31;
  return isnan(narrow) ? 0x7fc00000 : (int32_t)((bits ^ -(bits >> 31) >> 1) + (bits >> 31));
}

/* Returns |x| of the values that have this key. */
TOPK_SHARED double topk_magnitude_of_key(topk_type type, int64_t key) {
  const int64_t bits = key < 0 ? -key : key;
  double wide;
  memcpy(&wide, &bits, sizeof wide);
  return type == TOPK_F64 ? wide : (double)topk_float_of_bits((uint32_t)bits);
}

TOPK_SHARED topk_item topk_item_of(uint64_t high, uint64_t low) {
  return (topk_item)high << 64 | low;
}

TOPK_SHARED int64_t topk_item_key(topk_item item) {
  return (int64_t)((uint64_t)(item >> 64) ^ TOPK_SIGN_BIT);
}

TOPK_SHARED int64_t topk_item_index(topk_item item) { return (int64_t)(~(uint64_t)item >> 1); }

TOPK_SHARED int64_t topk_bin_of(const topk_sift_task *task, topk_item item) {
  return (int64_t)((task->window.ceiling - item) >> task->shift);
}

TOPK_SHARED void topk_keep_greater(uint64_t *greatest, uint64_t word) {
  *greatest = word > *greatest ? word : *greatest;
}

TOPK_SHARED void topk_widen_extremes(uint64_t *extremes, topk_candidate candidate) {
  topk_keep_greater(&extremes[0], candidate.high);
  topk_keep_greater(&extremes[1], candidate.low);
  topk_keep_greater(&extremes[2], ~candidate.high);
  topk_keep_greater(&extremes[3], ~candidate.low);
}

/* Adds another histogram's bins and extremes, but not its count. */
TOPK_SHARED void topk_add_histogram(topk_histogram *sum, const topk_histogram *other) {
  for (int i = 0; i < TOPK_EXTREMES; i++)
    topk_keep_greater(&sum->extremes[i], other->extremes[i]);
  for (int bin = 0; bin < TOPK_BINS; bin++)
    sum->bins[bin] += other->bins[bin];
}

TOPK_SHARED int64_t topk_map_column(const topk_grid_map *map, int64_t column) {
  return map ? topk_line_from(map, column).start : column;
}

/* Returns a column's global index, which is negative if the column is skipped. */
TOPK_SHARED int64_t topk_index_in(const topk_piece *piece, int64_t column) {
  return piece->column_ids ? piece->column_ids[column]
                           : piece->first_column + topk_map_column(piece->indices, column);
}

/* A skipped column gets a high word of 0, which lies below every window. */
TOPK_SHARED topk_candidate topk_candidate_at(const topk_query *query, topk_type type,
                                             const topk_piece *piece, int64_t column) {
  const double x = topk_load(piece->data, type, topk_map_column(piece->offsets, column));
  const int64_t index = topk_index_in(piece, column);
  const topk_candidate candidate = {
      index < 0 ? 0 : (uint64_t)topk_key_of(query, type, x) ^ TOPK_SIGN_BIT,
      ~((uint64_t)index << 1 | (signbit(x) != 0)), piece->number};
  return candidate;
}

/* Returns the piece that holds one of the task's cells, which may not lie before the piece `from`.
 * It takes one step where the pieces have equal sizes, as the blocks of a mesh often do. */
TOPK_SHARED const topk_piece *topk_piece_holding(const topk_sift_task *task, const topk_piece *from,
                                                 int64_t cell) {
  if (cell < from->cells_before + from->columns)
    return from;
  const topk_piece *last = task->pieces + task->piece_count - 1;
  const topk_piece *guess =
      from + topk_min((cell - from->cells_before) / from->columns, last - from);
  while (cell < guess->cells_before || cell >= guess->cells_before + guess->columns) {
    if (cell < guess->cells_before)
      last = guess - 1;
    else
      from = guess + 1;
    guess = from + (last - from) / 2;
  }
  return guess;
}

/* Returns the cell that is sampled from a run. The last run's may lie past the end. */
TOPK_SHARED int64_t topk_sampled_cell(const topk_sift_task *task, int64_t run) {
  uint64_t mixed = ((uint64_t)run + (task->seed << 32)) * 0x9e3779b97f4a7c15U;
  mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15U;
  return run * task->step + (int64_t)((mixed >> 32) * (uint64_t)task->step >> 32);
}

#endif
