/* Merging all ranks' partials on the host without finishing them, for the program's checkpoints. */
#include "tree.h"

#include "cpu/records.h"
#include "partial.h"
#include "run.h"
#include "tile.h"

/* The incoming records are followed by room for one more. */
static void merge_incoming(const topk_reduction *reduction) {
  const topk_query *query = reduction->argument;
  topk_merge_records_into(query, reduction->capacity / topk_record_size(query), reduction->message,
                          reduction->incoming, (char *)reduction->incoming + reduction->capacity);
}

static topk_status download(const topk_partial *partial, int64_t offset, int64_t bytes,
                            void **memory) {
  topk_context *context = partial->context;
  TOPK_TRY(topk_check_partial(partial));
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_MESSAGES,
                        2 * bytes + topk_record_size(&partial->shape.query), memory));
  return topk_run_end(context, true,
                      topk_copy_bytes(context, *memory, (char *)partial->records + offset, bytes));
}

topk_status topk_mpi_save(const topk_partial *partial, MPI_Comm comm, int64_t offset,
                          const void **records, int64_t *bytes) {
  const topk_task *shape = &partial->shape;
  const int64_t size = topk_record_size(&shape->query);
  const int64_t fitting = topk_max(topk_staging_bytes(partial->context) / 4 / size, 1);
  *bytes = topk_min(shape->rows * shape->inner - offset / size, fitting) * size;
  topk_group group;
  void *memory = NULL;
  TOPK_TRY(topk_group_open(partial->context, comm, &group));
  TOPK_TRY(
      topk_group_agree(&group, topk_group_blame(&group, download(partial, offset, *bytes, &memory))));
  *records = memory;
  return topk_tree_reduce(&group,
                          &(topk_reduction){memory, (char *)memory + *bytes, *bytes,
                                            .combine = merge_incoming, .argument = &shape->query});
}
