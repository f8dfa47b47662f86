#include "output.h"

#include <sys/stat.h>

#include "layout.h"

static bool is_this_job(const job_output *output, const topk_result_facts *facts) {
  return strcmp(facts->fingerprint, output->fingerprint->digits) == 0;
}

static bool refuse_other_job(const job_output *output, const char *path,
                             const topk_result_facts *facts, topk_message *error) {
  return FAIL(error, "cannot resume from %s: %s; undo that, or give --force to start afresh", path,
              fingerprint_difference(facts->settings, output->fingerprint->settings).text);
}

static bool check_format(const char *path, const topk_result_facts *facts, topk_message *error) {
  return facts->format_version <= TOPK_FORMAT_VERSION ||
         FAIL(error,
              "cannot resume from %s: its format_version is %" PRId64
              ", and this topk knows only %d; use a newer topk, or choose another OUTPUT",
              path, facts->format_version, TOPK_FORMAT_VERSION);
}

/* The fingerprint only samples the input, so a file that has changed may not show in it. */
static bool must_redo(const job_output *output, const topk_result_facts *facts) {
  return *facts->changed_files.text && output->problem->options.force;
}

static void warn_of_changes(const job_output *output, const char *path,
                            const topk_result_facts *facts) {
  if (*facts->changed_files.text)
    say_warning("the size or modification time of %s has changed since %s was begun, so %s",
                facts->changed_files.text, path,
                must_redo(output, facts)
                    ? "--force does the work again"
                    : "its results may be out of date; add --force to do the work again");
}

/* INPUT may keep its data in other files, which are no more to be written than it is. */
static bool check_unread(const job_problem *problem, const char *path, topk_message *error) {
  const job_options *options = &problem->options;
  if (!topk_inodes_hold(&problem->files, path))
    return true;
  const char *const others[] = {options->targets_file, options->weights_file};
  for (int i = 0; i < options->input_count + 2; i++) {
    const char *input =
        i < options->input_count ? options->inputs[i] : others[i - options->input_count];
    if (input && topk_is_same_file(input, path))
      return FAIL(error, "%s is the input %s, which is never written; choose another OUTPUT", path,
                  input);
  }
  const char *held = "coordinates";
  for (int id = DATASET_COUNT - 1; id >= 0; id--) {
    const job_dataset *dataset = &problem->datasets[id];
    if (dataset->handle && topk_inodes_hold(topk_dataset_files(dataset->handle), path))
      held = dataset->about->path;
  }
  return FAIL(error, "%s holds data of the input %s in %s; choose another OUTPUT", path, held,
              options_name_inputs(options).text);
}

static bool inspect(const job_problem *problem, const char *path, const topk_inodes *inputs,
                    topk_result_facts *facts, topk_message *error) {
  const topk_result_layout layout = layout_of(problem);
  return topk_result_inspect(path, inputs, &layout, facts, error);
}

/* A pattern that matches results leaves the last of them in OUTPUT's place, if that is forgotten.
 */
static bool check_same_source(const job_options *options, const topk_result_facts *facts,
                              topk_message *error) {
  return options->input_count == 1 || strcmp(facts->first_source, options->input) == 0 ||
         topk_is_same_file(facts->first_source, options->input) ||
         FAIL(error,
              "%s is a result from %s, not from %s, so even --force keeps it; if it is an input, "
              "add OUTPUT after it, or else remove it",
              options->output, facts->first_source, options->input);
}

/* Refuses an OUTPUT that must be kept. Gives its facts if it is this job's, complete. */
static bool check_output(const job_output *output, bool resumes, topk_result_facts *done,
                         topk_message *error) {
  const job_options *options = &output->problem->options;
  const char *path = options->output;
  topk_result_facts facts = {0};
  struct stat file;
  if (lstat(path, &file) != 0)
    return true;
  if (stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
      !inspect(output->problem, path, &output->problem->files, &facts, error))
    return false;
  if (!facts.is_result)
    return FAIL(error,
                "%s exists and is not a result of topk, so even --force keeps it; if it is an "
                "input, add OUTPUT after it, or else remove it or choose another OUTPUT",
                path);
  if (resumes && !check_format(path, &facts, error))
    return false;
  if (resumes && facts.is_complete && is_this_job(output, &facts) && !must_redo(output, &facts))
    *done = facts;
  else if (!check_same_source(options, &facts, error))
    return false;
  else if (resumes && facts.is_complete && !options->force)
    return refuse_other_job(output, path, &facts, error);
  else if (!options->force)
    return FAIL(error, "%s exists; give --force to replace it", path);
  return true;
}

static bool publish(job_output *output, topk_message *error) {
  /* Another program may have made OUTPUT while the job ran. */
  if (check_output(output, false, NULL, error))
    return part_publish(&output->part, error);
  topk_message_add(error, "; the results wait in %s for --resume", output->part.path);
  return false;
}

/* Gives the reason not to trust the progress in this job's OUTPUT.part, or NULL. */
static bool find_flaw(job_output *output, const char **flaw, topk_message *error) {
  job_checkpoints *checkpoints = &output->checkpoints;
  *checkpoints = checkpoints_after(&output->part, output->facts.end);
  if (checkpoints->start >= 0 && !checkpoints_read_latest(checkpoints, error))
    return false;
  bool is_intact = false;
  *flaw = NULL;
  if (checkpoints->is_other_version || strcmp(output->facts.version, topk_version()) != 0)
    *flaw = "holds the progress of another version of topk";
  else if (checkpoints->latest.sequence == 0 && !checkpoints->has_damaged)
    *flaw = "has no checkpoint (none was reached, or another program has rewritten the file)";
  else if (checkpoints->latest.sequence > 0 &&
           !contents_verify(&output->contents, &is_intact, error))
    return false;
  else if (!is_intact)
    *flaw = "fails its checksum (it is damaged, or another program has written to it)";
  return true;
}

static bool find_progress(job_output *output, topk_message *error) {
  topk_result_facts *facts = &output->facts;
  const char *path = output->part.path, *flaw = "holds no progress";
  if (!inspect(output->problem, path, &output->problem->files, facts, error) ||
      !check_format(path, facts, error))
    return false;
  if (facts->is_result && !is_this_job(output, facts))
    return output->problem->options.force || refuse_other_job(output, path, facts, error);
  if (must_redo(output, facts)) {
    warn_of_changes(output, path, facts);
    return true;
  }
  if (facts->is_result && !find_flaw(output, &flaw, error))
    return false;
  if (flaw) {
    say_warning("%s %s, so the job starts afresh", path, flaw);
    output->checkpoints = (job_checkpoints){0};
    return true;
  }
  warn_of_changes(output, path, facts);
  if (output->checkpoints.has_damaged)
    say_warning("a checkpoint in %s fails its checksum, so the job goes on from the other", path);
  output->progress = output->checkpoints.latest.progress;
  output->resumed_rows = output->progress.totals.rows;
  return true;
}

bool output_open(job_output *output, const job_problem *problem, const job_fingerprint *fingerprint,
                 topk_message *error) {
  const job_options *options = &problem->options;
  *output = (job_output){.problem = problem, .fingerprint = fingerprint};
  output->contents = (job_contents){problem, &output->facts, &output->checkpoints};
  if (!part_name(&output->part, options, error) || !check_unread(problem, options->output, error) ||
      !check_unread(problem, output->part.path, error) ||
      !check_output(output, options->resume, &output->facts, error))
    return false;
  output->part.needed_bytes = CHECKPOINT_SPARE_BYTES;
  for (int field = 0; field < TOPK_FIELD_COUNT; field++)
    output->part.needed_bytes += layout_bytes(problem, field);
  /* Until the lock is taken, another job may be finishing. */
  if (!output->facts.is_complete && (!part_hold(&output->part, error) ||
                                     !check_output(output, options->resume, &output->facts, error)))
    return false;
  output->was_complete = output->facts.is_complete;
  warn_of_changes(output, options->output, &output->facts);
  return output->was_complete ||
         ((!options->resume || output->part.is_worthless || find_progress(output, error)) &&
          (output->checkpoints.latest.sequence > 0 || part_check_unshared(&output->part, error)));
}

void output_close(job_output *output) { part_release(&output->part); }

bool output_begin(job_output *output, const job_plan *plan, topk_message *error) {
  job_part *part = &output->part;
  output->progress.origin = plan->origin;
  if (output->checkpoints.latest.sequence > 0)
    return true;
  if (!part_clear(part, error) ||
      !layout_create(part, output->problem, output->fingerprint, error) ||
      !inspect(output->problem, part->path, NULL, &output->facts, error))
    return false;
  if (!output->facts.is_result)
    return part_fail(part, "it does not read back", error);
  output->checkpoints = checkpoints_after(part, output->facts.end);
  return part_reserve(part, checkpoints_end(&output->checkpoints), error) &&
         contents_add_header(&output->contents, &output->progress.header_checksum, error);
}

bool output_commit(job_output *output, int64_t column, int64_t record_bytes, topk_message *error) {
  const job_checkpoint *latest = &output->checkpoints.latest;
  const job_position then = latest->progress.origin.position;
  job_progress *progress = &output->progress;
  if (latest->sequence > 0 && then.batch == progress->origin.position.batch &&
      then.column >= column)
    return true;
  progress->origin.position.column = column;
  progress->record_bytes = record_bytes;
  return checkpoints_commit(&output->checkpoints, progress, error);
}

bool output_finish(job_output *output, topk_message *error) {
  return output_commit(output, 0, 0, error) && part_check_name(&output->part, error) &&
         layout_complete(&output->part, output->problem, &output->progress.totals,
                         output->resumed_rows, error) &&
         publish(output, error);
}
