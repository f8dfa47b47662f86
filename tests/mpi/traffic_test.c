/* Watches, through the profiling interface, what the collective calls send and what they keep.
 * It exits with EXIT_SKIP if all passes, but the threads could not be tried. */
#include <pthread.h>
#include <stdatomic.h>

#include "core/context.h"
#include "ranks.h"
#include "rounds.h"

enum { ROWS = 500, COLUMNS = 8, K = 5, THREADS = 3, SMALL_MEMORY = 64 << 10 };

static atomic_int duplicates_made, comms_freed;
static _Thread_local struct traffic {
  int sends; /* in the tree */
  int reductions;
  int64_t exchanged_bytes; /* sent outside the tree */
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
  return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
  seen.exchanged_bytes += count;
  seen.longest = count > seen.longest ? count : seen.longest;
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  seen.reductions++;
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

/* Row r peaks at column (r + shift) modulo the row's length. */
static void select_rows(topk_context *context, MPI_Comm comm, int root, int rows, int shift) {
  const int rank = rank_in(comm);
  const int length = size_of(comm) * COLUMNS;
  float data[ROWS][COLUMNS];
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < COLUMNS; column++)
      data[row][column] =
          (float)-((rank * COLUMNS + column + length - (row + shift) % length) % length);
  int64_t indices[ROWS][K];
  const topk_input input = {.data = data,
                            .type = TOPK_F32,
                            .rows = rows,
                            .columns = COLUMNS,
                            .first_column = (int64_t)rank * COLUMNS};
  const topk_output output = {.indices = indices[0]};
  /* With TOPK_MPI_ALL too, a rank may ask for nothing. */
  const bool asks = root == rank || (root == TOPK_MPI_ALL && rank % 2 == size_of(comm) / 2 % 2);
  seen = (struct traffic){0};
  CHECK_OK(context, topk_mpi_select(context, comm, root, &input, &(topk_options){.k = K},
                                    asks ? &output : NULL));
  for (int i = 0; i < rows * K && asks; i++)
    CHECK(indices[i / K][i % K] == (i / K + shift + i % K) % length, "entry %d, root %d", i, root);
}

static void select_and_check(topk_context *context, MPI_Comm comm, int root, int shift) {
  select_rows(context, comm, root, 1, shift);
  select_rows(context, comm, root, ROWS, shift);
}

static int64_t total_of(MPI_Comm comm, int64_t own) {
  PMPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT64_T, MPI_SUM, comm);
  return own;
}

/* A repeated call on few rows is one trip up the tree and down, and nothing else. */
static void test_few_rows(topk_context *context, MPI_Comm comm, int root) {
  select_rows(context, comm, root, 2, 0);
  select_rows(context, comm, root, 2, 1);
  const int64_t sends = total_of(comm, seen.sends);
  CHECK(sends == 2 * (size_of(comm) - 1L), "%" PRId64 " messages", sends);
  CHECK(seen.reductions == 0 && seen.exchanged_bytes == 0, "%d reductions", seen.reductions);
}

/* Every rank but a row's owner sends it once: a count, and 8 bytes an entry. */
static void test_many_rows(topk_context *context, MPI_Comm comm, int root) {
  const int64_t ranks = size_of(comm);
  CHECK_OK(context, topk_set_memory(context, 1 << 30));
  select_rows(context, comm, root, ROWS, 3);
  const int64_t output_bytes =
      total_of(comm, seen.exchanged_bytes) - (ranks - 1) * ROWS * (8 + 8 * K);
  topk_round rounds[TOPK_MAX_ROUNDS];
  const int64_t output_trips =
      root == TOPK_MPI_ALL ? ranks - 1
                           : topk_plan_rounds((int)ranks - 1, (int)ranks, root, ROWS, rounds);
  CHECK(output_bytes >= 0 && output_bytes <= output_trips * ROWS * K * 8, "%" PRId64, output_bytes);

  /* The records do not fit in one rank's memory, which must cut every rank's batches. */
  const int uncut = seen.longest;
  CHECK_OK(context, topk_set_memory(context, rank_in(comm) == ranks / 2 ? SMALL_MEMORY : 1 << 30));
  select_rows(context, comm, root, ROWS, 4);
  CHECK(ranks == 1 || seen.longest < uncut, "a message of %d bytes", seen.longest);
}

static void test_trees(topk_context *context, MPI_Comm comm) {
  for (int root = TOPK_MPI_ALL; root < size_of(comm); root += 1 + size_of(comm) / 5) {
    test_few_rows(context, comm, root);
    test_many_rows(context, comm, root);
  }
}

/* The other ranks' guess at what the root wants, right or wrong, changes no bit. */
static void test_changing_outputs(topk_context *context) {
  const int rank = rank_in(MPI_COMM_WORLD);
  float data[COLUMNS], first[K], again[K], entropy;
  int64_t argmax;
  for (int column = 0; column < COLUMNS; column++)
    data[column] = (float)((rank * 5 + column * 3) % 17) / 3;
  const topk_input input = {data, TOPK_F32, 1, COLUMNS, .first_column = (int64_t)rank * COLUMNS};
  const topk_output outputs[] = {{.probabilities = first},
                                 {.probabilities = again},
                                 {.argmax = &argmax},
                                 {.probabilities = again},
                                 {.entropy = &entropy, .probabilities = again},
                                 {.probabilities = again}};
  for (int i = 0; i < COUNT_OF(outputs); i++) {
    CHECK_OK(context, topk_mpi_select(context, MPI_COMM_WORLD, 0, &input, &(topk_options){.k = K},
                                      rank ? NULL : &outputs[i]));
    for (int entry = 0; entry < K && rank == 0 && i % 2; entry++)
      CHECK(again[entry] == first[entry] && first[entry] > 0, "call %d, entry %d", i, entry);
  }
}

static void test_scratch_memory(void) {
  topk_context *context = cpu_context();
  select_rows(context, MPI_COMM_WORLD, 0, ROWS, 0);
  int64_t bytes = 0;
  for (topk_slot slot = TOPK_SLOT_EXCHANGE; slot <= TOPK_SLOT_MESSAGES; slot++)
    bytes += context->scratch[slot] ? context->scratch[slot]->bytes : 0;
  CHECK(bytes <= 4L * ROWS * topk_record_size(&(topk_query){.k = K}), "%" PRId64 " bytes", bytes);
  topk_destroy(context);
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
  const bool has_threads = provided == MPI_THREAD_MULTIPLE;
  if (has_threads)
    test_threads(); /* first, so that they race to set the library up */
  topk_context *context = cpu_context();
  test_wildcard_receive(context, MPI_COMM_WORLD);
  test_trees(context, MPI_COMM_WORLD);
  test_trees(context, MPI_COMM_SELF);
  test_changing_outputs(context);
  test_scratch_memory();
  test_sub_communicator(context);
  topk_destroy(context);
  MPI_Finalize();
  const int splits = 1;
  CHECK(comms_freed == duplicates_made + splits, "%d communicators made and %d freed",
        duplicates_made + splits, (int)comms_freed);
  return has_threads ? EXIT_SUCCESS : EXIT_SKIP;
}
