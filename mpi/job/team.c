#include "team.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "clock.h"

static cpu_set_t cores_of(pid_t process) {
  cpu_set_t cores;
  if (sched_getaffinity(process, sizeof cores, &cores) != 0)
    CPU_ZERO(&cores);
  return cores;
}

static void list_cores(const cpu_set_t *cores, char text[CORE_LIST_SIZE]) {
  topk_message list = {""};
  for (size_t core = 0; core < CPU_SETSIZE; core++) {
    if (!CPU_ISSET(core, cores))
      continue;
    if (core == 0 || !CPU_ISSET(core - 1, cores))
      topk_message_add(&list, "%s%zu", *list.text ? "," : "", core);
    else if (!CPU_ISSET(core + 1, cores))
      topk_message_add(&list, "-%zu", core);
  }
  snprintf(text, CORE_LIST_SIZE, "%.*s", CORE_LIST_SIZE - 1, list.text);
}

static void share_cores(job_team *team, MPI_Comm host) {
  const cpu_set_t cores = cores_of(0), launchers = cores_of(getppid());
  int users[CPU_SETSIZE];
  for (size_t core = 0; core < CPU_SETSIZE; core++)
    users[core] = CPU_ISSET(core, &cores) != 0;
  MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, host);
  double share = 1e-6;
  for (size_t core = 0; core < CPU_SETSIZE; core++) {
    share += CPU_ISSET(core, &cores) ? 1.0 / users[core] : 0;
    /* One core may be two hardware threads. */
    team->is_confined |= CPU_COUNT(&cores) <= 2 && CPU_ISSET(core, &launchers) && !users[core];
  }
  team->core_share = share < 1 ? 1 : (int)share;
  list_cores(&cores, team->cores);
}

void team_form(job_team *team, MPI_Comm comm) {
  *team = (job_team){.comm = comm, .joined_at = clock_now()};
  MPI_Comm_rank(team->comm, &team->rank);
  MPI_Comm_size(team->comm, &team->ranks);
  gethostname(team->host, sizeof team->host - 1);
  MPI_Comm host;
  MPI_Comm_split_type(team->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &team->host_rank);
  share_cores(team, host);
  MPI_Comm_free(&host);
}

void team_join(job_team *team) {
  const double start = clock_now();
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  team_form(team, MPI_COMM_WORLD);
  team->joined_at = start;
  team->allows_threads = provided >= MPI_THREAD_FUNNELED;
}

void team_leave(void) {
  /* A launcher kills the other ranks once one exits with an error, so none may leave early. */
  fflush(NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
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

static void share_fault(const job_team *team, int from, job_fault *fault) {
  if (team->rank == from && team->ranks > 1 &&
      (from != 0 || !fault->is_refusal || fault->is_local)) {
    const topk_message cause = fault->message;
    topk_message_set(&fault->message, "rank %d on %s: %s", from, team->host, cause.text);
  }
  MPI_Bcast(fault, sizeof *fault, MPI_BYTE, from, team->comm);
}

team_state team_vote(const job_team *team, team_state state, job_fault *fault) {
  /* Of equal states, MPI_MAXLOC keeps the lowest rank. */
  int vote[2] = {(int)state, team->rank};
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, vote, 1, MPI_2INT, MPI_MAXLOC, team->comm, &request);
  doze_until_done(request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (vote[0] == TEAM_FAILED)
    share_fault(team, vote[1], fault);
  return (team_state)vote[0];
}

int64_t team_maximum(const job_team *team, int64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, team->comm);
  return value;
}

void team_share(const job_team *team, void *data, size_t bytes) {
  MPI_Bcast(data, (int)bytes, MPI_BYTE, 0, team->comm);
}

void team_unite_bits(const job_team *team, uint64_t *words, int64_t count) {
  enum { AT_A_TIME = 1 << 20 };
  for (int64_t done = 0; done < count; done += AT_A_TIME)
    MPI_Allreduce(MPI_IN_PLACE, words + done, (int)topk_min(count - done, AT_A_TIME), MPI_UINT64_T,
                  MPI_BOR, team->comm);
}

bool team_pass(const job_team *team, int from, const void *own, void *received, size_t bytes) {
  if (team->rank == 0 && from == 0)
    memcpy(received, own, bytes);
  else if (team->rank == 0)
    MPI_Recv(received, (int)bytes, MPI_BYTE, from, TEAM_TAG, team->comm, MPI_STATUS_IGNORE);
  else if (team->rank == from)
    MPI_Send(own, (int)bytes, MPI_BYTE, 0, TEAM_TAG, team->comm);
  return team->rank == 0;
}

bool team_is_first(const job_team *team, bool condition) {
  return -team_maximum(team, condition ? -team->rank : INT_MIN) == team->rank;
}
