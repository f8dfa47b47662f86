#include "model.h"

#include "core/outputs.h"
#include "core/run.h"
#include "cpu/records.h"
#include "mpi/ranks.h"
#include "rounds.h"
#include "terms.h"

enum { BURST = 8, AGREEMENTS = 4, MERGED = 4, SHORT_BYTES = 128 };

typedef struct parts {
  MPI_Comm comm;
  topk_task task;
  topk_merge_task merge;
  char *sent, *received;
  int bytes;
} parts;

static topk_query query_for(int k) {
  return (topk_query){TOPK_BF16, TOPK_WANT_INDICES | TOPK_WANT_PROBABILITIES, k, .temperature = 1};
}

static int64_t sent_size(const topk_query *query) {
  return topk_formatted_size(query, topk_shortest_format(query, 0));
}

static void trade(const parts *of, int messages, int bytes) {
  const int partner = rank_in(of->comm) ^ size_of(of->comm) / 2;
  MPI_Request requests[2 * BURST];
  MPI_Status statuses[2 * BURST];
  for (int i = 0; i < messages; i++) {
    MPI_Irecv(of->received + (size_t)i * SHORT_BYTES, bytes, MPI_BYTE, partner, 0, of->comm,
              &requests[i]);
    MPI_Isend(of->sent, bytes, MPI_BYTE, partner, 0, of->comm, &requests[messages + i]);
  }
  /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it ignores the count. */
  MPI_Waitall(2 * messages, requests, statuses);
}

static void trade_one(const parts *of) { trade(of, 1, SHORT_BYTES); }
static void trade_burst(const parts *of) { trade(of, BURST, SHORT_BYTES); }
static void trade_long(const parts *of) { trade(of, 1, of->bytes); }
static void merge(const parts *of) { topk_merge_records(&of->merge, 0, of->merge.selections); }
static void finish(const parts *of) {
  topk_put_records(&of->task, 0, of->task.rows, of->merge.merged);
}

/* The slowest rank's mean, in the best of three runs. */
static double time_of(void (*part)(const parts *), const parts *of) {
  const int repeats = (int)topk_max(2000 / of->task.rows, 3);
  double best = INFINITY;
  for (int run = 0; run < 3; run++) {
    MPI_Barrier(of->comm);
    double seconds = -MPI_Wtime();
    for (int i = 0; i < repeats; i++)
      part(of);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, of->comm);
    best = fmin(best, seconds * 1e6 / repeats);
  }
  return best;
}

static void draw_records(const topk_query *query, int64_t count, void *records) {
  uint64_t seed = 1;
  for (int64_t i = 0; i < count; i++) {
    topk_summary *record = topk_record(query, records, i);
    *record = (topk_summary){.count = query->k, .sum = 2};
    for (int64_t rank = 0, value = 0; rank < query->k; rank++, value -= random_below(&seed, 9))
      topk_entries(record)[rank] = (topk_entry){(double)value / 64, i * query->k + rank};
  }
}

model_costs measure_costs(MPI_Comm comm, int rows, int k) {
  const topk_query query = query_for(k);
  const int64_t bytes = topk_max(rows * topk_record_size(&query), (int64_t)BURST * SHORT_BYTES);
  char *memory = calloc(2 * MERGED + 2, (size_t)bytes);
  CHECK(memory, "out of memory");
  char *shortened = memory + MERGED * bytes, *merged = shortened + MERGED * bytes;
  topk_faults faults;
  parts of = {comm,
              {query, .rows = rows, .inner = 1, .sink.faults = &faults},
              .sent = memory,
              .received = merged,
              .bytes = (int)(rows * sent_size(&query))};
  model_costs costs = {.hop = time_of(trade_one, &of)};
  costs.message = fmax(time_of(trade_burst, &of) - costs.hop, 0) / (2 * (BURST - 1));
  costs.byte = fmax(time_of(trade_long, &of) - costs.hop, 0) / of.bytes;

  draw_records(&query, (int64_t)MERGED * rows, memory);
  const topk_record_format format = topk_shortest_format(&query, 0);
  of.merge = (topk_merge_task){
      query, (int64_t)MERGED * rows, 1, {memory}, topk_full_format(), shortened, format, NULL};
  costs.convert = time_of(merge, &of) / (MERGED * rows);
  of.merge =
      (topk_merge_task){query, rows, MERGED, {NULL}, format, merged, topk_full_format(), NULL};
  for (int64_t i = 0; i < MERGED; i++)
    of.merge.inputs[i] = shortened + i * of.bytes;
  costs.merge = time_of(merge, &of) / (MERGED * rows);
  topk_output_lay_out(&query, rows, merged + bytes, &of.task.sink.output);
  costs.finish = time_of(finish, &of) / rows;
  free(memory);
  return costs;
}

/* Up the tree and down. Each level is two hops, and rank 0 deals with each child twice. */
static double trip(const model_costs *costs, int ranks, double merge) {
  double total = 0;
  for (int64_t step = 1; step < ranks; step *= TOPK_TREE_RADIX) {
    const int64_t children = topk_min(topk_ceil_div(ranks, step), TOPK_TREE_RADIX) - 1;
    total += 2 * costs->hop + (double)children * (2 * costs->message + merge);
  }
  return total;
}

double model_microseconds(const model_costs *costs, int ranks, int rows, int k) {
  const topk_query query = query_for(k);
  if (topk_is_short(
          &(topk_call){.communicator.ranks = ranks, .task = {query, .rows = rows, .inner = 1}}))
    return trip(costs, ranks, 2 * rows * costs->merge);
  /* The local selection finishes every row, and a rank here only its share. */
  double total = trip(costs, ranks, 0) + AGREEMENTS * log2(ranks) * costs->hop +
                 rows * (costs->convert - costs->finish);
  topk_round rounds[TOPK_MAX_ROUNDS];
  const int count = topk_plan_rounds(ranks - 1, ranks, 0, rows, rounds);
  double share = rows;
  for (const topk_round *round = rounds; round < rounds + count; round++) {
    const double others = round->parts - 1;
    share = (double)topk_range_length(round->selections[round->own_part]);
    /* Records go out, and each of the two outputs comes back. */
    total +=
        2 * costs->hop +
        others * (4 * costs->message + share * (double)(sent_size(&query) + 12L * k) * costs->byte);
    total += round->parts * share * costs->merge;
  }
  return total + share * costs->finish;
}
