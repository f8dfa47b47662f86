/* Watches, through the profiling interface, what the collective calls send and what they keep. */
#include <pthread.h>
#include <stdatomic.h>

#include "ranks.h"
#include "record.h"

enum { ROWS = 100, COLUMNS = 8, K = 5, THREADS = 3, SMALL_MEMORY = 64 << 10 };

static atomic_int duplicates_made, comms_freed;
static _Thread_local struct traffic {
  int receives;
  int sends;
  int64_t received_bytes;
  int longest;
} seen;

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm) {
  duplicates_made++;
  return PMPI_Comm_dup(comm, newcomm);
}

int MPI_Comm_free(MPI_Comm *comm) {
  comms_freed++;
  return PMPI_Comm_free(comm);
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  seen.sends++;
  seen.longest = count > seen.longest ? count : seen.longest;
  return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status) {
  seen.receives++;
  seen.received_bytes += count;
  return PMPI_Recv(buf, count, datatype, source, tag, comm, status);
}

/* Row r peaks at column (r + shift) modulo the row's length. */
static void select_and_check(topk_context *context, MPI_Comm comm, int root, int shift) {
  const int rank = rank_in(comm);
  const int length = size_of(comm) * COLUMNS;
  double data[ROWS][COLUMNS];
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++)
      data[row][column] = -((rank * COLUMNS + column + length - (row + shift) % length) % length);
  int64_t indices[ROWS][K];
  const topk_input input = {.data = data,
                            .type = TOPK_F64,
                            .rows = ROWS,
                            .columns = COLUMNS,
                            .first_column = (int64_t)rank * COLUMNS};
  const topk_output output = {.indices = indices[0]};
  /* With TOPK_MPI_ALL too, a rank may ask for nothing. */
  const bool asks = root == rank || (root == TOPK_MPI_ALL && rank % 2 == size_of(comm) / 2 % 2);
  seen = (struct traffic){0};
  CHECK_OK(context, topk_mpi_select(context, comm, root, &input, &(topk_options){.k = K},
                                    asks ? &output : NULL));
  for (int i = 0; i < ROWS * K && asks; i++)
    CHECK(indices[i / K][i % K] == (i / K + shift + i % K) % length, "entry %d, root %d", i, root);
}

static void test_tree(topk_context *context, MPI_Comm comm) {
  const int64_t list_bytes = ROWS * topk_record_size(&(topk_query){.k = K});
  int depth = 0;
  while (1 << depth < size_of(comm))
    depth++;
  for (int root = 0; root < size_of(comm); root++) {
    const bool is_root = root == rank_in(comm);
    CHECK_OK(context, topk_set_memory(context, 1 << 30));
    select_and_check(context, comm, root, root);
    CHECK(is_root ? seen.receives == depth : seen.receives < depth, "%d lists", seen.receives);
    CHECK(seen.sends == !is_root, "%d sends", seen.sends);

    /* One rank's limit must cut every rank's batches. */
    CHECK_OK(context, topk_set_memory(context, is_root ? SMALL_MEMORY : 1 << 30));
    select_and_check(context, comm, root, root);
    int batches = seen.sends;
    MPI_Allreduce(MPI_IN_PLACE, &batches, 1, MPI_INT, MPI_MAX, comm);
    CHECK(batches > 1 || depth == 0, "%d batches", batches);
    CHECK(seen.longest <= SMALL_MEMORY / 8, "a message of %d bytes", seen.longest);
    CHECK(seen.receives <= depth * batches, "%d lists in %d batches", seen.receives, batches);
    CHECK(!is_root || seen.received_bytes == depth * list_bytes, "%" PRId64, seen.received_bytes);
  }
}

/* A receive that any message would match stays pending from before the first call. */
static void test_wildcard_receive(topk_context *context, MPI_Comm comm) {
  int message = 0;
  int arrived;
  MPI_Request pending;
  MPI_Irecv(&message, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &pending);
  select_and_check(context, comm, 0, 1);
  select_and_check(context, comm, TOPK_MPI_ALL, 2);
  MPI_Test(&pending, &arrived, MPI_STATUS_IGNORE);
  MPI_Barrier(comm);
  const int ours = 42;
  MPI_Send(&ours, 1, MPI_INT, (rank_in(comm) + 1) % size_of(comm), 1, comm);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  CHECK(!arrived && message == ours, "the caller received the library's message");
}

static void test_sub_communicator(topk_context *context) {
  const int rank = rank_in(MPI_COMM_WORLD);
  const int made = duplicates_made;
  const int freed = comms_freed;
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  test_wildcard_receive(context, half);
  CHECK(duplicates_made == made + 1, "%d duplicates", duplicates_made - made);
  MPI_Comm_free(&half);
  CHECK(comms_freed == freed + 2, "the duplicate outlived its communicator");
}

typedef struct worker {
  pthread_t thread;
  MPI_Comm comm;
  int number;
} worker;

static void *work(void *argument) {
  const worker *self = argument;
  topk_context *context = cpu_context();
  for (int round = 0; round < 4; round++)
    select_and_check(context, self->comm, round % 2 ? TOPK_MPI_ALL : 0, self->number + round);
  topk_destroy(context);
  return NULL;
}

static void test_threads(void) {
  worker workers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    workers[i].number = i;
    MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
  }
  for (int i = 0; i < THREADS; i++)
    CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0, "thread %d", i);
  for (int i = 0; i < THREADS; i++)
    pthread_join(workers[i].thread, NULL);
  for (int i = 0; i < THREADS; i++)
    MPI_Comm_free(&workers[i].comm);
}

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  if (provided == MPI_THREAD_MULTIPLE)
    test_threads(); /* first, so that they race to set the library up */
  topk_context *context = cpu_context();
  test_wildcard_receive(context, MPI_COMM_WORLD);
  test_tree(context, MPI_COMM_WORLD);
  test_tree(context, MPI_COMM_SELF);
  test_sub_communicator(context);
  topk_destroy(context);
  MPI_Finalize();
  const int splits = 1;
  CHECK(comms_freed == duplicates_made + splits, "%d communicators made and %d freed",
        duplicates_made + splits, (int)comms_freed);
  return EXIT_SUCCESS;
}
