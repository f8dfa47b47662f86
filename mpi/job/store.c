#include "store.h"

#include <sys/stat.h>

#include "layout.h"
#include "say.h"

/* Shorter runs share their pages with later batches, so the disk would take each many times. */
enum { LONG_RUN_BYTES = 16 << 10 };

static bool is_this_job(const job_store *store, const topk_result_facts *facts) {
  return strcmp(facts->fingerprint, store->identity->fingerprint) == 0;
}

static bool refuse_other_job(const job_store *store, const char *path,
                             const topk_result_facts *facts, job_fault *fault) {
  return REFUSE(fault, "cannot resume from %s: %s; undo that, or give --force to start afresh",
                path, identity_difference(facts->settings, store->identity->settings).text);
}

/* INPUT may keep its data in other files, which are no more to be written than it is. */
static bool check_unread(const job_problem *problem, const char *path, job_fault *fault) {
  for (int id = 0; id < SOURCE_COUNT; id++) {
    const job_source *source = &problem->sources[id];
    if (source->dataset && topk_dataset_uses_file(source->dataset, path))
      return REFUSE(fault, "%s holds data of the input %s in %s; choose another OUTPUT", path,
                    source->about->path, problem->options->input);
  }
  return true;
}

/* Refuses an OUTPUT that must be kept. Gives its facts if it is this job's, complete. */
static bool check_output(const job_store *store, bool resumes, topk_result_facts *done,
                         job_fault *fault) {
  const job_options *options = store->problem->options;
  const char *path = options->output;
  topk_result_facts facts = {0};
  struct stat file;
  if (lstat(path, &file) != 0)
    return true;
  if (stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
      !topk_result_inspect(path, &facts, &fault->message))
    return as_refusal(fault);
  if (!facts.is_result)
    return REFUSE(fault,
                  "%s exists and is not a result of topk, so even --force keeps it; remove it, or "
                  "choose another OUTPUT",
                  path);
  if (resumes && facts.is_complete && is_this_job(store, &facts))
    *done = facts;
  else if (resumes && facts.is_complete && !options->force)
    return refuse_other_job(store, path, &facts, fault);
  else if (!options->force)
    return REFUSE(fault, "%s exists; give --force to replace it", path);
  return true;
}

static bool publish(job_store *store, job_fault *fault) {
  /* Another program may have made OUTPUT while the job ran. */
  if (check_output(store, false, NULL, fault))
    return part_publish(&store->part, fault);
  fault->is_refusal = false;
  topk_message_add(&fault->message, "; the results wait in %s for --resume", store->part.path);
  return false;
}

static bool find_progress(job_store *store, job_fault *fault) {
  topk_result_facts *facts = &store->facts;
  job_part *part = &store->part;
  if (!topk_result_inspect(part->path, facts, &fault->message))
    return false;
  if (!facts->is_result)
    say_warning("%s holds no progress, so the job starts afresh", part->path);
  if (!is_this_job(store, facts))
    return !facts->is_result || store->problem->options->force ||
           refuse_other_job(store, part->path, facts, fault);
  store->journal = journal_after(part, facts->end);
  if (!journal_read_latest(&store->journal, fault))
    return false;
  store->progress = store->journal.latest.progress;
  store->resumed_rows = store->progress.totals.rows;
  return true;
}

bool store_open(job_store *store, const job_problem *problem, const job_identity *identity,
                job_fault *fault) {
  const job_options *options = problem->options;
  *store = (job_store){.problem = problem, .identity = identity};
  if (!part_name(&store->part, options, fault) || !check_unread(problem, options->output, fault) ||
      !check_unread(problem, store->part.path, fault) ||
      !check_output(store, options->resume, &store->facts, fault))
    return false;
  /* Until the lock is taken, another job may be finishing. */
  if (!store->facts.is_complete && (!part_hold(&store->part, fault) ||
                                    !check_output(store, options->resume, &store->facts, fault)))
    return false;
  store->was_complete = store->facts.is_complete;
  return store->was_complete || !options->resume || store->part.is_worthless ||
         find_progress(store, fault);
}

void store_close(job_store *store) { part_release(&store->part); }

bool store_begin(job_store *store, const job_plan *plan, void *records, job_fault *fault) {
  job_part *part = &store->part;
  const journal_mark *latest = &store->journal.latest;
  store->progress.origin = plan->origin;
  if (latest->sequence > 0)
    return latest->progress.record_bytes == 0 ||
           part_read(part, latest->record_offset, records, latest->progress.record_bytes, fault);
  if (!part_clear(part, fault) || !layout_create(part, store->problem, store->identity, fault) ||
      !topk_result_inspect(part->path, &store->facts, &fault->message))
    return false;
  if (!store->facts.is_result)
    return part_fail(part, "it does not read back", fault);
  store->journal = journal_after(part, store->facts.end);
  return part_reserve(part, journal_end(&store->journal), fault);
}

bool store_write(job_store *store, const topk_box *batch, const void *parcel, job_fault *fault) {
  const job_problem *problem = store->problem;
  const job_totals *totals = parcel;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const int64_t size = parcel_element_size(problem, field);
    if (size == 0)
      continue;
    const topk_box whole = layout_box(problem, field, &problem->region);
    const topk_box written = layout_box(problem, field, batch);
    const box_runs runs = box_runs_of(problem->rank, &whole, &written);
    const char *from = (const char *)parcel + parcel_offset(problem, totals->rows, field);
    for (int64_t run = 0; run < runs.count; run++)
      if (!part_write(&store->part, store->facts.offsets[field] + box_run_offset(&runs, run) * size,
                      from + run * runs.length * size, runs.length * size, fault))
        return false;
    if (runs.count == 1 || runs.length * size >= LONG_RUN_BYTES)
      part_write_behind(&store->part, runs.count * runs.length * size);
  }
  totals_add(&store->progress.totals, totals);
  return true;
}

bool store_commit(job_store *store, const void *records, job_fault *fault) {
  const journal_mark *latest = &store->journal.latest;
  const job_position then = latest->progress.origin.position;
  const job_position now = store->progress.origin.position;
  return (latest->sequence > 0 && then.batch == now.batch && then.column == now.column) ||
         journal_commit(&store->journal, &store->progress, records, fault);
}

bool store_finish(job_store *store, job_fault *fault) {
  return store_commit(store, NULL, fault) && part_check_name(&store->part, fault) &&
         layout_complete(&store->part, store->problem, &store->progress.totals, store->resumed_rows,
                         fault) &&
         publish(store, fault);
}
