/* Fails each allocation, thread start, read, write, sync and GPU operation of a job in turn, on
 * each rank in turn, once and for good. Run it where sweep.sh has made its inputs.
 *
 *   sweep_test STRIDE [JOB]    tries every STRIDE-th fault, of every job or of one */
#include <errno.h>
#include <inttypes.h>
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attempt.h"
#include "files.h"
#include "hdf5/library.h"
#include "packed.h"
#include "results.h"

typedef enum beginning { AFRESH, OVER_OLD_OUTPUT, HALF_DONE } beginning;

typedef struct job {
  const char *name;
  beginning start;
  const char *arguments; /* but OUTPUT */
} job;

#define SCORES "-k 3 --targets /labels --outputs indices,values,probabilities,entropy "

static const job jobs[] = {
    {"rows", AFRESH, SCORES "--device cpu --split rows --memory 800K plain.h5"},
    {"columns", AFRESH, SCORES "--device cuda --split columns --memory 800K plain.h5"},
    {"chunks", OVER_OLD_OUTPUT, SCORES "--device cuda --split rows --threads 2 --force gzip.h5"},
    {"packed", AFRESH, "-k 3 --device cpu --outputs indices,values,coordinates later.h5 packed.h5"},
    {"threads", AFRESH, "-k 3 --device cpu --threads 3 --split rows large.h5"},
    {"partials", AFRESH, "-k 3 --device cuda --sum-partials --axis 0 --memory 800K fp8.h5"},
    {"one-row", HALF_DONE, "-k 5 --device cpu --axis all --memory 450K --resume large.h5"},
    {"resumed", HALF_DONE, SCORES "--device cpu --split columns --memory 800K --resume plain.h5"}};

typedef struct trial {
  const job *of;
  int victim;
  fault_plan planned;
  char what[160];
} trial;

static int rank, ranks;
static int poor_messages;
static int64_t saved_rows; /* those that the job begins with */

static outcome run(const job *which, const char *ending, fault_plan planned, const char *what) {
  char command[512];
  snprintf(command, sizeof command, "--threads 1 --checkpoint 0 %s %s", which->arguments, ending);
  return attempt(command, planned, what);
}

static void run_undisturbed(const job *which, const char *ending, const char *what) {
  const outcome found = run(which, ending, NO_FAULT, what);
  CHECK(found.status == 0 && found.errors == 0, "%s, then %s: %s", what, ending, found.error);
}

static void copy_file(const char *from, const char *to) {
  FILE *source = fopen(from, "rb");
  FILE *copy = fopen(to, "wb");
  CHECK(source && copy, "cannot copy %s", from);
  char bytes[4096];
  for (size_t count; (count = fread(bytes, 1, sizeof bytes, source));)
    CHECK(fwrite(bytes, 1, count, copy) == count, "cannot write %s", to);
  CHECK(fclose(source) == 0 && fclose(copy) == 0, "cannot write %s", to);
}

/* Makes expected.h5, and the old.h5 or half.h5.part that the job begins with. */
static void prepare_job(const job *which) {
  static const char *const files[] = {"expected.h5", "old.h5", "half.h5.part"};
  for (int i = 0; i < COUNT_OF(files) && rank == 0; i++)
    remove(files[i]);
  run_undisturbed(which, "expected.h5", which->name);
  if (which->start == OVER_OLD_OUTPUT)
    run_undisturbed(which, "--smallest old.h5", which->name);
  if (which->start == HALF_DONE) {
    const outcome found = run(which, "half.h5", (fault_plan){FAULT_SYNC, 4, true}, which->name);
    CHECK(found.status == 1, "%s ends before its third commit", which->name);
    if (rank == 0)
      copy_file("half.h5.part", "old.h5.part");
    run_undisturbed(which, "old.h5", which->name);
  }
  saved_rows = rank == 0 && which->start == HALF_DONE ? resumed_rows_of("old.h5") : 0;
}

static const char *flaw_in_message(const trial *t, const outcome *found) {
  const char *const causes[FAULT_KINDS] = {
      "memory",      strerror(EAGAIN), strerror(EIO), strerror(ENOSPC),
      strerror(EIO), "GPU memory",     "CUDA"};
  const fault_kind kind = t->planned.kind;
  /* These can strike before the work starts. */
  const bool may_refuse = (kind == FAULT_READ || kind == FAULT_GPU || kind == FAULT_ALLOCATION) &&
                          (t->of->start == HALF_DONE || access("out.h5.part", F_OK) != 0);
  char place[32];
  snprintf(place, sizeof place, "topk: rank %d on ", t->victim);
  if (found->status != 1 && !(found->status == 2 && may_refuse))
    return "the wrong status";
  if (found->errors != 1)
    return "not one message";
  if (!strstr(found->error, causes[kind]))
    return "no cause";
  const bool needs_rank = ranks > 1 && (t->victim > 0 || found->status == 1);
  return needs_rank && !strstr(found->error, place) ? "no rank" : NULL;
}

/* A poor message does no harm to later trials, so the sweep goes on and shows them all. */
static void check_message(const trial *t, const outcome *found) {
  CHECK(found->was_struck, "%s: failed by itself: %s", t->what, found->error);
  const char *flaw = flaw_in_message(t, found);
  if (flaw)
    printf("FAIL %s: %s in status %d, %s\n", t->what, flaw, found->status, found->error);
  poor_messages += flaw != NULL;
}

static void check_complete(const trial *t) {
  const char *difference = difference_between("expected.h5", "out.h5");
  CHECK(!difference, "%s: the output is wrong in %s", t->what, difference);
  CHECK(resumed_rows_of("out.h5") >= saved_rows, "%s: saved progress was lost", t->what);
  CHECK(!has_unsynced_writes("out.h5"), "%s: the output was not synced", t->what);
  CHECK(access("out.h5.part", F_OK) != 0, "%s: out.h5.part is left", t->what);
}

/* Returns whether the fault struck. */
static bool try_fault(trial t, int64_t *survived) {
  snprintf(t.what, sizeof t.what, "job %s, %s %" PRId64 "%s, on rank %d of %d", t.of->name,
           fault_name(t.planned.kind), t.planned.after, t.planned.lasts ? " and later" : "",
           t.victim, ranks);
  const beginning start = t.of->start;
  if (rank == 0) {
    remove("out.h5");
    if (start != AFRESH)
      copy_file(start == HALF_DONE ? "half.h5.part" : "old.h5",
                start == HALF_DONE ? "out.h5.part" : "out.h5");
  }
  const outcome found = run(t.of, "out.h5", rank == t.victim ? t.planned : NO_FAULT, t.what);
  if (found.status == 0) {
    CHECK(found.errors == 0, "%s: status 0 after: %s", t.what, found.error);
    *survived += found.was_struck;
  } else if (rank == 0) {
    check_message(&t, &found);
    CHECK(start == OVER_OLD_OUTPUT ? !difference_between("old.h5", "out.h5")
                                   : access("out.h5", F_OK) != 0,
          "%s: a job that failed changed its output", t.what);
  }
  if (found.status != 0)
    run_undisturbed(t.of, "--resume out.h5", t.what);
  if (rank == 0)
    check_complete(&t);
  return found.was_struck;
}

static void sweep(const job *which, int64_t stride, uint64_t *seed, int64_t *totals) {
  prepare_job(which);
  int64_t survived = 0;
  int64_t struck[FAULT_KINDS] = {0};
  for (fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
    for (int victim = 0; victim < ranks; victim++) {
      /* Even numbers fail once, and odd ones for good. */
      for (int64_t at = random_below(seed, stride);
           try_fault((trial){which, victim, {kind, at / 2, at % 2}, ""}, &survived); at += stride)
        struck[kind]++;
    }
    totals[kind] += struck[kind];
  }
  if (rank != 0)
    return;
  printf("%s on %d ranks:", which->name, ranks);
  for (fault_kind kind = 0; kind < FAULT_KINDS; kind++)
    printf(" %" PRId64 " %s,", struck[kind], fault_name(kind));
  printf(" of which %" PRId64 " were survived\n", survived);
}

int main(int argc, char **argv) {
  int provided;
  PMPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  topk_hdf5_start();
  setvbuf(stdout, NULL, _IOLBF, 0);
  const int64_t stride = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  CHECK(stride > 0, "usage: sweep_test STRIDE [JOB]");
  if (rank == 0) {
    write_packed("packed.h5", 10);
    write_packed("later.h5", 20);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  uint64_t seed = 1;
  int64_t totals[FAULT_KINDS] = {0};
  for (int i = 0; i < COUNT_OF(jobs); i++)
    if (argc < 3 || strcmp(argv[2], jobs[i].name) == 0)
      sweep(&jobs[i], stride, &seed, totals);
  for (fault_kind kind = 0; kind < FAULT_KINDS && argc < 3; kind++)
    CHECK(totals[kind] > 0 || (kind == FAULT_THREAD && stride > 1), "no %s was failed",
          fault_name(kind));
  PMPI_Finalize();
  return poor_messages ? EXIT_FAILURE : EXIT_SUCCESS;
}
