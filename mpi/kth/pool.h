/* A pool is the entries that one rank still has to search: at first its pieces or a sample of them,
 * and later only the candidates that a pass has kept. Where those do not fit in its memory, it goes
 * on reading what it had, so the other ranks need not know. */
#ifndef TOPK_KTH_POOL_H
#define TOPK_KTH_POOL_H

#include "pieces.h"

/* This is where a pass leaves its results. The three arrays follow each other in memory. */
typedef struct topk_findings {
  topk_histogram *histogram;
  int64_t *ahead;
  topk_candidate *kept;
  int64_t capacity;
} topk_findings;

/* One half of a pool is for the pieces in host memory, which the host reads faster than it could
 * send them to a GPU. The other is for those on the device. */
typedef struct topk_pool_half {
  int64_t cells;
  bool is_on_device; /* The device's half moves to the host when few candidates are left. */
  const topk_candidate *candidates; /* NULL while it reads the pieces */
  int64_t candidate_count;
  int64_t *dropped; /* for each piece, the entries that are ahead of the candidates */
  int turn;         /* The next pass writes these findings, and may read the others. */
  topk_findings on_host[2];
  topk_findings on_device[2];
} topk_pool_half;

typedef struct topk_pool {
  topk_context *context;
  const topk_pieces *pieces;
  /* These two have the pieces on the device and then their maps, in host and in device memory. */
  topk_piece *outgoing_list;
  topk_piece *device_list;
  topk_sift_task task; /* what all passes share */
  topk_pool_half halves[2];
  topk_pool_half *begin; /* These two bound the halves that have cells. */
  topk_pool_half *end;
  int64_t *spare_counts; /* two for each piece, for the pool's user */
} topk_pool;

/* Returns the step of a sample that costs about as much as the candidates that it leaves, or 1 if
 * so few cells need no sample. */
int64_t topk_sample_step(int64_t cells);

/* Takes the pool's memory from the context's scratch. Its size does not depend on k. */
topk_status topk_open_pool(topk_context *context, const topk_pieces *pieces,
                           const topk_query *query, int rank, topk_pool *pool);

/* Fills the pool with all of the pieces' cells, or with one in every `step`. */
void topk_fill_pool(topk_pool *pool, int64_t step);

/* Returns the shift that spreads a window over the bins. */
int topk_bin_shift(topk_window window);

/* Tallies the pool's entries inside the window, and counts those ahead of it. */
topk_status topk_sift_pool(topk_pool *pool, topk_window window, topk_histogram *histogram,
                           int64_t *ahead);

/* Returns how many of a piece's entries were ahead of the latest window. */
int64_t topk_ahead_in_piece(const topk_pool *pool, int64_t piece);

/* Lets the pool drop what was outside the latest window. Later windows must lie within that one. */
void topk_shrink_pool(topk_pool *pool);

#endif
