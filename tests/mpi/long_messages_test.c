/* Merges and broadcasts more bytes than an int can count. Two ranks need about 7 GiB in all. */
#include "messages.h"
#include "ranks.h"
#include "tree.h"

enum { SELECTIONS = 130 };

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  const int rank = rank_in(MPI_COMM_WORLD);
  const int ranks = size_of(MPI_COMM_WORLD);
  const topk_query query = {.type = TOPK_F64, .k = 1 << 20, .temperature = 1};
  const int64_t bytes = SELECTIONS * topk_record_size(&query);
  char *records = calloc(3, (size_t)bytes);
  CHECK(records && bytes > INT32_MAX, "%" PRId64 " bytes", bytes);
  for (int selection = 0; selection < SELECTIONS; selection++) {
    topk_summary *record = topk_record(&query, records, selection);
    record->count = 1;
    *topk_entries(record) = (topk_entry){selection + rank, rank};
  }
  CHECK_OK(NULL,
           topk_tree_merge(NULL, MPI_COMM_WORLD, 0, &query, SELECTIONS, records, records + bytes));
  CHECK_OK(NULL, topk_broadcast(NULL, MPI_COMM_WORLD, 0, records, bytes));
  for (int selection = 0; selection < SELECTIONS; selection++) {
    const topk_summary *record = topk_record(&query, records, selection);
    CHECK(record->count == ranks && topk_entries(record)->value == selection + ranks - 1,
          "selection %d on rank %d", selection, rank);
  }
  free(records);
  MPI_Finalize();
  return EXIT_SUCCESS;
}
