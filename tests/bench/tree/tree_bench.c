/* Times three ways to merge every rank's records at rank 0, at 2, 4, 8, ... ranks. */
#include "cpu/records.h"
#include "mpi/ranks.h"
#include "run.h"
#include "tree.h"

enum { MOST_REPEATS = 501, LEAST_REPEATS = 9, BYTES_A_TIMING = 32 << 20 };

static const struct {
  int rows;
  int k;
} shapes[] = {{1, 10}, {1, 1000}, {64, 50}, {4096, 64}};

typedef struct contest {
  MPI_Comm comm;
  int rank, ranks;
  topk_context *context;
  topk_task task; /* k random columns a row */
  int64_t bytes;
  char *own;      /* this rank's records, which no way changes */
  char *records;  /* each way's input, and on rank 0 its result */
  char *spare;    /* twice as many */
  char *gathered; /* every rank's */
  int64_t *indices;
  MPI_Datatype record_type;
  MPI_Op merge_op;
} contest;

/* Global, since MPI passes a user operation nothing of the user's. */
static contest now;

static void *allocate(int64_t bytes) {
  void *memory = calloc((size_t)bytes, 1);
  CHECK(memory, "out of memory for %" PRId64 " bytes", bytes);
  return memory;
}

static void by_tree(void) {
  CHECK_OK(now.context, topk_tree_merge(now.context, now.comm, 0, &now.task.query, now.task.rows,
                                        now.records, now.spare));
}

static void by_gather(void) {
  const int rows = (int)now.task.rows;
  MPI_Gather(now.records, rows, now.record_type, now.gathered, rows, now.record_type, 0, now.comm);
  const char *held = now.gathered;
  for (int rank = 1; rank < now.ranks && now.rank == 0; rank++) {
    char *merged = (now.ranks - rank) % 2 ? now.records : now.spare;
    topk_merge_records(&now.task.query, rows, held, now.gathered + rank * now.bytes, merged);
    held = merged;
  }
}

static void merge_in_place(void *in, void *in_out, int *count, MPI_Datatype *type) {
  (void)type;
  const topk_query *query = &now.task.query;
  for (int row = 0; row < *count; row++) {
    topk_summary *ours = topk_record(query, in_out, row);
    topk_merge_records(query, 1, topk_record(query, in, row), ours, now.spare);
    memcpy(ours, now.spare, (size_t)topk_record_size(query));
  }
}

static void by_reduce(void) {
  MPI_Reduce(now.own, now.records, (int)now.task.rows, now.record_type, now.merge_op, 0, now.comm);
}

/* The public call: the tree, with the checks, selection and finishing around it. */
static void whole_call(void) {
  const topk_task *task = &now.task;
  const topk_input input = {.data = task->data,
                            .type = TOPK_F32,
                            .rows = task->rows,
                            .columns = task->columns,
                            .first_column = task->first_column};
  CHECK_OK(now.context,
           topk_mpi_select(now.context, now.comm, 0, &input, &(topk_options){.k = task->query.k},
                           &(topk_output){.indices = now.indices}));
}

/* The cost model's two terms. */
static void one_message(void) {
  if (now.rank == 1)
    MPI_Send(now.records, (int)now.bytes, MPI_BYTE, 0, 0, now.comm);
  if (now.rank == 0)
    MPI_Recv(now.gathered, (int)now.bytes, MPI_BYTE, 1, 0, now.comm, MPI_STATUS_IGNORE);
}

static void one_merge(void) {
  if (now.rank == 0)
    topk_merge_records(&now.task.query, now.task.rows, now.records, now.gathered, now.spare);
}

static int compare_seconds(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median, in microseconds, of the slowest rank's time from a barrier. */
static double time_of(void (*way)(void)) {
  double seconds[MOST_REPEATS];
  const int repeats =
      (int)topk_min(topk_max(BYTES_A_TIMING / now.bytes, LEAST_REPEATS), MOST_REPEATS);
  for (int i = 0; i < repeats; i++) {
    memcpy(now.records, now.own, (size_t)now.bytes);
    MPI_Barrier(now.comm);
    const double start = MPI_Wtime();
    way();
    seconds[i] = MPI_Wtime() - start;
    MPI_Barrier(now.comm);
  }
  MPI_Allreduce(MPI_IN_PLACE, seconds, repeats, MPI_DOUBLE, MPI_MAX, now.comm);
  qsort(seconds, (size_t)repeats, sizeof *seconds, compare_seconds);
  return seconds[repeats / 2] * 1e6;
}

/* Fails unless the way gives the public call's indices. */
static double checked_time_of(void (*way)(void)) {
  const double microseconds = time_of(way);
  const topk_query *query = &now.task.query;
  for (int64_t i = 0; i < now.task.rows * query->k && now.rank == 0; i++)
    CHECK(topk_entries(topk_record(query, now.records, i / query->k))[i % query->k].index ==
              now.indices[i],
          "entry %" PRId64 " differs", i);
  return microseconds;
}

static void set_up(int rows, int k) {
  float *data = allocate((int64_t)rows * k * 4);
  uint64_t seed = (uint64_t)now.rank;
  for (int i = 0; i < rows * k; i++)
    data[i] = (float)random_below(&seed, 1 << 24) * 0x1p-20F;
  now.task = (topk_task){.query = {TOPK_F32, TOPK_WANT_LISTS, k, .temperature = 1},
                         .data = data,
                         .rows = rows,
                         .columns = k,
                         .inner = 1,
                         .row_stride = k,
                         .column_stride = 1,
                         .first_column = (int64_t)now.rank * k};
  now.bytes = rows * topk_record_size(&now.task.query);
  now.own = allocate(now.bytes * (4 + (now.rank == 0 ? now.ranks : 0)));
  now.records = now.own + now.bytes;
  now.spare = now.records + now.bytes;
  now.gathered = now.spare + 2 * now.bytes;
  now.indices = allocate((int64_t)rows * k * 8);
  CHECK_OK(now.context, topk_run_add(now.context, &now.task, now.own));
  MPI_Type_contiguous((int)topk_record_size(&now.task.query), MPI_BYTE, &now.record_type);
  MPI_Type_commit(&now.record_type);
}

static void measure(int rows, int k) {
  set_up(rows, k);
  const double call = time_of(whole_call);
  const double tree = checked_time_of(by_tree);
  const double gather = checked_time_of(by_gather);
  const double reduce = checked_time_of(by_reduce);
  const double message = time_of(one_message);
  const double merge = time_of(one_merge);
  if (now.rank == 0)
    printf("%5d %5d %5d %9.1f %9.1f %5.2f %9.1f %5.2f %9.1f %9.2f %9.2f\n", rows, k, now.ranks,
           tree, gather, gather / tree, reduce, reduce / tree, call, message, merge);
  fflush(stdout);
  MPI_Type_free(&now.record_type);
  free((void *)now.task.data);
  free(now.own);
  free(now.indices);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  now.rank = rank_in(MPI_COMM_WORLD);
  now.context = cpu_context();
  /* Commutative, which leaves MPI free to choose its fastest order. */
  MPI_Op_create(merge_in_place, true, &now.merge_op);
  if (now.rank == 0)
    printf("Median microseconds, and ratios to the tree\n%5s %5s %5s %9s %15s %15s %9s %9s %9s\n",
           "rows", "k", "ranks", "tree", "MPI_Gather", "MPI_Reduce", "call", "message", "merge");
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    for (now.ranks = 2; now.ranks <= size_of(MPI_COMM_WORLD); now.ranks *= 2) {
      MPI_Comm_split(MPI_COMM_WORLD, now.rank < now.ranks, 0, &now.comm);
      if (now.rank < now.ranks)
        measure(shapes[i].rows, shapes[i].k);
      MPI_Comm_free(&now.comm);
    }
  }
  MPI_Op_free(&now.merge_op);
  topk_destroy(now.context);
  MPI_Finalize();
  return EXIT_SUCCESS;
}
