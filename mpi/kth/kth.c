#include "kth.h"

#include "collective.h"
#include "core/arguments.h"
#include "core/float_state.h"
#include "search.h"

typedef struct kth_call {
  const topk_communicator *communicator;
  const topk_kth_request *request;
  topk_query query;
  int64_t step;
  topk_pieces pieces;
  topk_pool pool;
} kth_call;

static topk_status take_options(topk_context *context, const topk_options *options,
                                topk_query *query) {
  if (!options)
    return TOPK_REFUSE(context, "options is NULL, but must give k");
  /* These two would cut a list, so ignoring them would give counts that no list has. */
  if (options->lengths || options->top_p != 0)
    return TOPK_REFUSE(context, "%s does not apply to topk_mpi_kth",
                       options->lengths ? "lengths" : "top_p");
  topk_task task;
  TOPK_TRY(
      topk_make_task(context, &(topk_input){.type = TOPK_F32}, options, TOPK_WANT_COUNT, &task));
  *query = task.query;
  return TOPK_OK;
}

static topk_status take_request(kth_call *call) {
  topk_context *context = call->communicator->context;
  const topk_kth_request *request = call->request;
  TOPK_TRY(request->status);
  TOPK_REQUIRE_CONTEXT(context);
  TOPK_TRY(take_options(context, request->options, &call->query));
  TOPK_TRY(topk_take_pieces(context, request->pieces, request->piece_count,
                            request->options->index_base, &call->pieces));
  return topk_open_pool(context, &call->pieces, &call->query, call->communicator->rank,
                        &call->pool);
}

/* Compares the ranks' queries, and gives every rank the type and the sample's step. */
static topk_status agree_on_query(kth_call *call) {
  topk_context *context = call->communicator->context;
  enum { TYPE, K, SMALLEST, MAGNITUDE, RAGGED, INDEX_BASE, CELLS, FACTS };
  topk_query *query = &call->query;
  const int64_t own[FACTS] = {call->pieces.type,
                              query->k,
                              query->smallest,
                              query->magnitude,
                              query->ragged,
                              query->index_base,
                              topk_cells_of(&call->pieces)};
  /* The second row gives the least values, negated. A rank with no pieces has no type. */
  int64_t most[2][FACTS];
  for (int fact = 0; fact < FACTS; fact++) {
    most[0][fact] = own[fact];
    most[1][fact] = fact == TYPE && !own[fact] ? -TOPK_BF16 : -own[fact];
  }
  TOPK_TRY(TOPK_MPI_CALL(context, MPI_Allreduce, MPI_IN_PLACE, most, 2 * FACTS, MPI_INT64_T,
                         MPI_MAX, call->communicator->comm));
  topk_task ends[2] = {0};
  for (int end = 0; end < 2; end++) {
    const int64_t *facts = most[1 - end], sign = end ? 1 : -1;
    ends[end].query =
        (topk_query){.type = most[0][TYPE] ? (topk_type)(sign * facts[TYPE]) : TOPK_F32,
                     .k = sign * facts[K],
                     .smallest = facts[SMALLEST],
                     .magnitude = facts[MAGNITUDE],
                     .ragged = facts[RAGGED],
                     .index_base = sign * facts[INDEX_BASE]};
  }
  char mismatch[128];
  if (topk_describe_mismatch(&ends[0], &ends[1], mismatch, sizeof mismatch))
    return TOPK_REFUSE(context, "the ranks differ in %s", mismatch);
  query->type = ends[0].query.type;
  call->step = topk_sample_step(most[0][CELLS]);
  return TOPK_OK;
}

static topk_status sift_above(topk_pool *pool, topk_window tie, topk_item ceiling, int64_t *total) {
  topk_histogram unused;
  return topk_sift_pool(pool, (topk_window){tie.floor, ceiling}, &unused, total);
}

/* Counts each piece's entries ahead of the tie, and those up to its last positive one. The pool is
 * left with the counts up to its end. */
static topk_status count_ties(topk_pool *pool, topk_window tie, int64_t *ahead,
                              int64_t *with_positive, int64_t *tied) {
  int64_t before, unused, after;
  TOPK_TRY(sift_above(pool, tie, tie.ceiling, &before));
  for (int64_t piece = 0; piece < pool->pieces->count; piece++)
    ahead[piece] = topk_ahead_in_piece(pool, piece);
  TOPK_TRY(sift_above(pool, tie, tie.ceiling - 1, &unused));
  for (int64_t piece = 0; piece < pool->pieces->count; piece++)
    with_positive[piece] = topk_ahead_in_piece(pool, piece);
  TOPK_TRY(sift_above(pool, tie, tie.floor, &after));
  *tied = after - before;
  return TOPK_OK;
}

/* Shares out the winners that tie with the k-th entry, by rank and then by piece, and gives every
 * rank that entry's sign. It leaves the counts at the start of the pool's spare ones. */
static topk_status settle_ties(kth_call *call, const topk_bracket *found, int *is_negative) {
  const topk_communicator *communicator = call->communicator;
  int64_t *counts = call->pool.spare_counts, *with_positive = counts + call->pieces.count;
  int64_t tied = 0, earlier = 0;
  const topk_status status = count_ties(&call->pool, found->window, counts, with_positive, &tied);
  TOPK_TRY(topk_share_status(communicator, status));
  TOPK_TRY(TOPK_MPI_CALL(communicator->context, MPI_Scan, &tied, &earlier, 1, MPI_INT64_T, MPI_SUM,
                         communicator->comm));
  int64_t left = found->place - found->ahead - (earlier - tied);
  for (int64_t piece = 0; piece < call->pieces.count && left > 0; piece++) {
    const int64_t taken = topk_min(left, topk_ahead_in_piece(&call->pool, piece) - counts[piece]);
    counts[piece] += taken;
    left -= taken;
    *is_negative = left == 0 && counts[piece] > with_positive[piece];
  }
  return TOPK_MPI_CALL(communicator->context, MPI_Allreduce, MPI_IN_PLACE, is_negative, 1, MPI_INT,
                       MPI_LOR, communicator->comm);
}

static void deliver(const kth_call *call, double value, int64_t index) {
  const topk_kth_request *request = call->request;
  if (request->value)
    *request->value = value;
  if (request->index)
    *request->index = index;
  for (int64_t piece = 0; piece < request->piece_count && request->counts; piece++)
    request->counts[piece] = index < 0 ? 0 : call->pool.spare_counts[piece];
}

static topk_status find_kth(kth_call *call) {
  topk_context *context = call->communicator->context;
  TOPK_TRY(topk_begin_collective(call->communicator, TOPK_CALL_KTH, take_request(call)));
  TOPK_TRY(agree_on_query(call));
  topk_bracket found;
  TOPK_TRY(topk_search_kth(call->communicator, &call->pool, &call->query, call->step, &found));
  TOPK_TRY(topk_check_k(context, &call->query, found.place));
  if (found.place == 0) {
    deliver(call, NAN, -1);
    return TOPK_OK;
  }
  const int64_t index = topk_item_index(found.window.ceiling);
  if (index >= TOPK_INDEX_LIMIT)
    return topk_report_faults(context, &(topk_faults){.too_large_id = (uint64_t)index});
  int is_negative = 0;
  TOPK_TRY(settle_ties(call, &found, &is_negative));
  const double magnitude =
      topk_magnitude_of_key(call->query.type, topk_item_key(found.window.ceiling));
  deliver(call, is_negative ? -magnitude : magnitude, index + call->query.index_base);
  return TOPK_OK;
}

topk_status topk_run_kth(const topk_communicator *communicator, const topk_kth_request *request) {
  kth_call call = {communicator, request, .step = 1};
  const topk_status status = find_kth(&call);
  topk_free_pieces(&call.pieces);
  return status;
}

topk_status topk_mpi_kth(topk_context *context, MPI_Comm comm, const topk_input *pieces,
                         int64_t piece_count, const topk_options *options, double *value,
                         int64_t *index, int64_t *counts) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  topk_communicator communicator;
  TOPK_TRY(topk_communicator_open(context, comm, &communicator));
  return topk_run_kth(&communicator, &(topk_kth_request){TOPK_OK, pieces, piece_count, options,
                                                         value, index, counts});
}
