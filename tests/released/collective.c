/* All of topk_mpi.h, as a caller of 0.1.0 uses it. */
#include <topk_mpi.h>

#include "example.h"

_Static_assert(TOPK_MPI_ALL + 1 == 0, "the root that stands for every rank");

HAS_TYPE(&topk_mpi_select, topk_status (*)(topk_context *, MPI_Comm, int, const topk_input *,
                                           const topk_options *, const topk_output *));
HAS_TYPE(&topk_mpi_argmax, topk_status (*)(topk_context *, MPI_Comm, int, const topk_input *,
                                           const topk_options *, int64_t *, void *));
HAS_TYPE(&topk_mpi_finish,
         topk_status (*)(const topk_partial *, MPI_Comm, int, const topk_output *));

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  topk_context *context = NULL;
  CHECK_OK(topk_create(&context, TOPK_DEVICE_AUTO));
  const topk_input slab = example_columns(COLUMNS * rank / ranks, COLUMNS * (rank + 1) / ranks);

  results r;
  const topk_output output = cleared_output(&r);
  const int root = ranks - 1;
  CHECK_OK(topk_mpi_select(context, MPI_COMM_WORLD, root, &slab, &OPTIONS,
                           rank == root ? &output : NULL));
  if (rank == root)
    check_results(&r);

  r = (results){0};
  CHECK_OK(topk_mpi_argmax(context, MPI_COMM_WORLD, TOPK_MPI_ALL, &slab, &OPTIONS, r.argmax,
                           r.argmax_value));
  check_argmax(&r);

  r = (results){0};
  topk_partial *partial;
  CHECK_OK(topk_partial_create(context, &partial, &slab, &OPTIONS, EVERY_OUTPUT));
  CHECK_OK(topk_partial_add(partial, &slab));
  CHECK_OK(topk_mpi_finish(partial, MPI_COMM_WORLD, TOPK_MPI_ALL, &output));
  check_results(&r);

  topk_partial_destroy(partial);
  topk_destroy(context);
  return MPI_Finalize();
}
