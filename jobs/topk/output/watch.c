#include "watch.h"

#include "base/checksum.h"

enum { FILES_PER_MESSAGE = 1024 };

/* Hosts number a shared device differently, and copies on like disks may have the same inode
 * number. But no copy keeps the time of the last change of status. */
static uint64_t identity_of(const topk_inode *file) {
  const int64_t facts[] = {(int64_t)file->number, file->status_changed.tv_sec,
                           file->status_changed.tv_nsec};
  return hash_of(facts, sizeof facts);
}

void watch_begin(job_problem *problem, const job_ranks *ranks) {
  topk_inode *files = problem->files.items;
  const int64_t own = (int64_t)problem->files.count, most = ranks_maximum(ranks, own);
  for (int64_t first = 0; first < most; first += FILES_PER_MESSAGE) {
    const int64_t count = topk_min(own - first, FILES_PER_MESSAGE);
    uint64_t of_rank_0[FILES_PER_MESSAGE] = {0};
    for (int64_t i = 0; i < count; i++)
      of_rank_0[i] = identity_of(&files[first + i]);
    ranks_broadcast(ranks, of_rank_0, sizeof of_rank_0);
    for (int64_t i = 0; i < count; i++)
      files[first + i].is_watched =
          ranks->rank == 0 || of_rank_0[i] != identity_of(&files[first + i]);
  }
}

static int64_t microseconds_of(struct timespec time) {
  const int64_t most = INT64_MAX / 1000000 - 1;
  return topk_max(topk_min(time.tv_sec, most), -most) * 1000000 + time.tv_nsec / 1000;
}

watched_file watch_find_latest(const job_problem *problem, const job_ranks *ranks) {
  const topk_inode *file = problem->files.items;
  for (size_t i = 1; i < problem->files.count; i++)
    if (microseconds_of(problem->files.items[i].modified) > microseconds_of(file->modified))
      file = &problem->files.items[i];
  watched_file own = {.time = microseconds_of(file->modified)}, latest = {0};
  topk_message_set(&own.name, "%s", file->path);
  if (ranks->rank > 0)
    topk_message_add(&own.name, " on %s", ranks->host);
  const bool has_latest = own.time == ranks_maximum(ranks, own.time);
  const int first_rank = (int)-ranks_maximum(ranks, has_latest ? -ranks->rank : -ranks->count);
  ranks_pass(ranks, first_rank, &own, &latest, sizeof own);
  return latest;
}

static bool check_own_files(const job_problem *problem, topk_message *error) {
  for (size_t i = 0; i < problem->files.count; i++) {
    const topk_inode *file = &problem->files.items[i];
    if (file->is_watched && topk_inode_has_changed(file))
      return FAIL(error,
                  "%s has changed while the job was reading it; let its writer finish, then run "
                  "again with --force, or with --trust-inputs if its data is the same",
                  file->path);
  }
  return true;
}

bool watch_check(const job_problem *problem, const job_ranks *ranks, topk_message *error) {
  const bool ok = problem->options.trusts_inputs || check_own_files(problem, error);
  return ranks_agree(ranks, ok, error) == JOB_READY;
}
