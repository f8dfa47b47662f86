#include "ranks.h"

#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "core/cores.h"

static void list_cores(const topk_cores *cores, char text[CORE_LIST_SIZE]) {
  topk_message list = {""};
  for (int core = 0; core < TOPK_MAX_CORES; core++) {
    if (!topk_has_core(cores, core))
      continue;
    if (core == 0 || !topk_has_core(cores, core - 1))
      topk_message_add(&list, "%s%d", *list.text ? "," : "", core);
    else if (!topk_has_core(cores, core + 1))
      topk_message_add(&list, "-%d", core);
  }
  snprintf(text, CORE_LIST_SIZE, "%.*s", CORE_LIST_SIZE - 1, list.text);
}

static void divide_cores(job_ranks *ranks, MPI_Comm host) {
  const topk_cores cores = topk_cores_of(0), launchers = topk_cores_of(getppid());
  int users[TOPK_MAX_CORES];
  for (int core = 0; core < TOPK_MAX_CORES; core++)
    users[core] = topk_has_core(&cores, core);
  MPI_Allreduce(MPI_IN_PLACE, users, TOPK_MAX_CORES, MPI_INT, MPI_SUM, host);
  const int count = topk_count_cores(&cores);
  double threads = 1e-6;
  for (int core = 0; core < TOPK_MAX_CORES; core++) {
    threads += topk_has_core(&cores, core) ? 1.0 / users[core] : 0;
    /* One core may be two hardware threads. */
    ranks->is_confined |= count <= 2 && topk_has_core(&launchers, core) && !users[core];
  }
  ranks->threads = threads < 1 ? 1 : (int)threads;
  list_cores(&cores, ranks->cores);
}

job_ranks ranks_of(MPI_Comm comm) {
  job_ranks ranks = {.comm = comm};
  MPI_Comm_rank(comm, &ranks.rank);
  MPI_Comm_size(comm, &ranks.count);
  gethostname(ranks.host, sizeof ranks.host - 1);
  MPI_Comm host;
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &ranks.host_rank);
  MPI_Comm_size(host, &ranks.host_count);
  MPI_Allreduce(&ranks.rank, &ranks.first_on_host, 1, MPI_INT, MPI_MIN, host);
  divide_cores(&ranks, host);
  MPI_Comm_free(&host);
  return ranks;
}

/* MPI's own waiting spins, on a core that a worker needs. */
static void doze_until_done(MPI_Request request) {
  const double start = clock_now();
  for (int done = 0; MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE), !done;) {
    const double waited = clock_now() - start;
    if (waited > 50e-6)
      nanosleep(&(struct timespec){.tv_nsec = waited > 0.02 ? 1000000 : 20000}, NULL);
  }
}

void ranks_blame(const job_ranks *ranks, topk_message *error) {
  const topk_message cause = *error;
  if (ranks->count > 1)
    topk_message_set(error, "rank %d on %s: %s", ranks->rank, ranks->host, cause.text);
}

job_state ranks_vote(const job_ranks *ranks, job_state state, int *request, topk_message *error) {
  /* Of equal states, MPI_MAXLOC keeps the lowest rank. */
  int vote[4] = {(int)state, ranks->rank, request ? *request : 0, 0};
  MPI_Request voting;
  MPI_Iallreduce(MPI_IN_PLACE, vote, 2, MPI_2INT, MPI_MAXLOC, ranks->comm, &voting);
  doze_until_done(voting);
  MPI_Wait(&voting, MPI_STATUS_IGNORE);
  if (request)
    *request = vote[2];
  /* What rank 0 refuses is seldom that rank's own trouble. */
  if (vote[0] >= JOB_REFUSED && vote[1] == ranks->rank && (ranks->rank > 0 || state == JOB_FAILED))
    ranks_blame(ranks, error);
  if (vote[0] >= JOB_REFUSED)
    MPI_Bcast(error, sizeof *error, MPI_BYTE, vote[1], ranks->comm);
  return (job_state)vote[0];
}

int64_t ranks_maximum(const job_ranks *ranks, int64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, ranks->comm);
  return value;
}

int64_t ranks_sum(const job_ranks *ranks, int64_t value) {
  int64_t sum = 0;
  MPI_Reduce(&value, &sum, 1, MPI_INT64_T, MPI_SUM, 0, ranks->comm);
  return sum;
}

void ranks_unite_bits(const job_ranks *ranks, unsigned char *bytes, int64_t count) {
  enum { AT_A_TIME = 1 << 23 };
  for (int64_t done = 0; done < count; done += AT_A_TIME)
    MPI_Allreduce(MPI_IN_PLACE, bytes + done, (int)topk_min(count - done, AT_A_TIME), MPI_BYTE,
                  MPI_BOR, ranks->comm);
}

void ranks_broadcast(const job_ranks *ranks, void *data, size_t bytes) {
  for (size_t done = 0; done < bytes; done += INT32_MAX)
    MPI_Bcast((char *)data + done, (int)topk_min((int64_t)(bytes - done), INT32_MAX), MPI_BYTE, 0,
              ranks->comm);
}

bool ranks_pass(const job_ranks *ranks, int from, const void *own, void *received, size_t bytes) {
  if (ranks->rank == 0 && from == 0)
    memcpy(received, own, bytes);
  else if (ranks->rank == 0)
    MPI_Recv(received, (int)bytes, MPI_BYTE, from, JOB_TAG, ranks->comm, MPI_STATUS_IGNORE);
  else if (ranks->rank == from)
    MPI_Send(own, (int)bytes, MPI_BYTE, 0, JOB_TAG, ranks->comm);
  return ranks->rank == 0;
}
