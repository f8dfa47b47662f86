#include "store.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "contents.h"
#include "layout.h"
#include "say.h"

static job_contents contents_of(const job_store *store) {
  return (job_contents){store->problem, &store->facts, &store->journal};
}

static bool is_this_job(const job_store *store, const topk_result_facts *facts) {
  return strcmp(facts->fingerprint, store->identity->fingerprint) == 0;
}

static bool refuse_other_job(const job_store *store, const char *path,
                             const topk_result_facts *facts, job_fault *fault) {
  return REFUSE(fault, "cannot resume from %s: %s; undo that, or give --force to start afresh",
                path, identity_difference(facts->settings, store->identity->settings).text);
}

static bool check_format(const char *path, const topk_result_facts *facts, job_fault *fault) {
  return facts->format_version <= TOPK_FORMAT_VERSION ||
         REFUSE(fault,
                "cannot resume from %s: its format_version is %" PRId64
                ", and this topk knows only %d; use a newer topk, or choose another OUTPUT",
                path, facts->format_version, TOPK_FORMAT_VERSION);
}

/* The fingerprint only samples the input, so a file that has changed may not show in it. */
static bool must_redo(const job_store *store, const topk_result_facts *facts) {
  return *facts->changed_files.text && store->problem->options->force;
}

static void warn_of_changes(const job_store *store, const char *path,
                            const topk_result_facts *facts) {
  if (*facts->changed_files.text)
    say_warning("the size or modification time of %s has changed since %s was begun, so %s",
                facts->changed_files.text, path,
                must_redo(store, facts)
                    ? "--force does the work again"
                    : "its results may be out of date; add --force to do the work again");
}

/* INPUT may keep its data in other files, which are no more to be written than it is. */
static bool check_unread(const job_problem *problem, const char *path, job_fault *fault) {
  for (int id = 0; id < SOURCE_COUNT; id++) {
    const job_source *source = &problem->sources[id];
    if (source->dataset && topk_inodes_hold(topk_dataset_files(source->dataset), path))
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
      !topk_result_inspect(path, &store->problem->files, &facts, &fault->message))
    return as_refusal(fault);
  if (!facts.is_result)
    return REFUSE(fault,
                  "%s exists and is not a result of topk, so even --force keeps it; remove it, or "
                  "choose another OUTPUT",
                  path);
  if (resumes && !check_format(path, &facts, fault))
    return false;
  if (resumes && facts.is_complete && is_this_job(store, &facts) && !must_redo(store, &facts))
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

/* Gives the reason not to trust the progress in this job's OUTPUT.part, or NULL. */
static bool find_flaw(job_store *store, const char **flaw, job_fault *fault) {
  job_journal *journal = &store->journal;
  *journal = journal_after(&store->part, store->facts.end);
  if (journal->start >= 0 && !journal_read_latest(journal, fault))
    return false;
  const job_contents contents = contents_of(store);
  bool is_intact = false;
  *flaw = NULL;
  if (journal->is_other_version || strcmp(store->facts.version, topk_version()) != 0)
    *flaw = "holds the progress of another version of topk";
  else if (journal->latest.sequence == 0 && !journal->has_damaged_mark)
    *flaw = "has no checkpoint (none was reached, or another program has rewritten the file)";
  else if (journal->latest.sequence > 0 && !contents_verify(&contents, &is_intact, fault))
    return false;
  else if (!is_intact)
    *flaw = "fails its checksum (it is damaged, or another program has written to it)";
  return true;
}

static bool find_progress(job_store *store, job_fault *fault) {
  topk_result_facts *facts = &store->facts;
  const char *path = store->part.path, *flaw = "holds no progress";
  if (!topk_result_inspect(path, &store->problem->files, facts, &fault->message) ||
      !check_format(path, facts, fault))
    return false;
  if (facts->is_result && !is_this_job(store, facts))
    return store->problem->options->force || refuse_other_job(store, path, facts, fault);
  if (must_redo(store, facts)) {
    warn_of_changes(store, path, facts);
    return true;
  }
  if (facts->is_result && !find_flaw(store, &flaw, fault))
    return false;
  if (flaw) {
    say_warning("%s %s, so the job starts afresh", path, flaw);
    store->journal = (job_journal){0};
    return true;
  }
  warn_of_changes(store, path, facts);
  if (store->journal.has_damaged_mark)
    say_warning("a checkpoint in %s fails its checksum, so the job goes on from the other", path);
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
  store->part.needed_bytes = JOURNAL_SPARE_BYTES;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    store->part.needed_bytes += layout_bytes(problem, field);
  /* Until the lock is taken, another job may be finishing. */
  if (!store->facts.is_complete && (!part_hold(&store->part, fault) ||
                                    !check_output(store, options->resume, &store->facts, fault)))
    return false;
  store->was_complete = store->facts.is_complete;
  warn_of_changes(store, options->output, &store->facts);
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
      !topk_result_inspect(part->path, NULL, &store->facts, &fault->message))
    return false;
  if (!store->facts.is_result)
    return part_fail(part, "it does not read back", fault);
  store->journal = journal_after(part, store->facts.end);
  const job_contents contents = contents_of(store);
  return part_reserve(part, journal_end(&store->journal), fault) &&
         contents_add_header(&contents, &store->progress.header_checksum, fault);
}

bool store_write(job_store *store, const topk_box *batch, const void *parcel, job_fault *fault) {
  const job_contents contents = contents_of(store);
  if (!contents_write(&contents, batch, parcel, &store->progress.row_checksum, fault))
    return false;
  totals_add(&store->progress.totals, parcel);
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
