/* Lists of more bytes than an int can count. Two ranks need about 14 GiB in all. */
#include "ranks.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  const int64_t rank = rank_in(MPI_COMM_WORLD), ranks = size_of(MPI_COMM_WORLD);
  const int64_t columns = ((1 << 27) + 1000) / ranks, k = columns * ranks;
  /* Indices past 2^32 make an entry take 16 bytes. */
  const int64_t first = (int64_t)1 << 40;
  uint16_t *data = malloc((size_t)columns * sizeof *data);
  int64_t *indices = malloc((size_t)k * sizeof *indices);
  CHECK(data && indices, "out of memory");
  for (int64_t column = 0; column < columns; column++)
    data[column] = column < columns / 2 ? 0 : 0x3f80;
  topk_context *context = cpu_context();
  const topk_input input = {data, TOPK_BF16, 1, columns, .first_column = first + rank * columns};
  CHECK_OK(context, topk_mpi_select(context, MPI_COMM_WORLD, 0, &input, &(topk_options){.k = k},
                                    &(topk_output){.indices = indices}));
  /* Every rank's ones come first, and then every rank's zeros. */
  const int64_t *next = indices;
  for (int64_t half = 0; half < 2 * ranks && rank == 0; half++)
    for (int64_t column = 0; column < columns; column++)
      if ((column >= columns / 2) == (half < ranks))
        CHECK(*next++ == first + half % ranks * columns + column, "entry %td", next - indices);
  topk_destroy(context);
  free(indices);
  free(data);
  MPI_Finalize();
  return EXIT_SUCCESS;
}
