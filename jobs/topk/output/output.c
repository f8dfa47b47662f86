#include "output.h"

#include <sys/stat.h>

#include "layout.h"
#include "provenance.h"

static bool check_format(const char *path, const topk_result_facts *facts, topk_message *error) {
  return facts->format_version <= TOPK_FORMAT_VERSION ||
         FAIL(error,
              "cannot resume from %s: its format_version is %" PRId64
              ", and this topk knows only %d; use a newer topk, or choose another OUTPUT",
              path, facts->format_version, TOPK_FORMAT_VERSION);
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

/* Refuses a result that --force may not replace, which is likely to be an input: a pattern that
 * matches results leaves the last of them in OUTPUT's place if OUTPUT is forgotten. */
static bool check_replaceable(const job_options *options, const job_provenance *found,
                              topk_message *error) {
  if (found->has_same_first_input)
    return true;
  bool may_be_input = options->input_count > 1;
  if (!may_be_input && !topk_input_is_result(options->input, &may_be_input, error))
    return false;
  if (!may_be_input)
    return true;
  *error = (topk_message){""};
  if (options->resume && *found->changes.text)
    topk_message_set(error, "cannot resume: %s. ", found->changes.text);
  topk_message_add(error,
                   "%s is a result from %s, not from %s, so even --force keeps it; if it is an "
                   "input, add OUTPUT after it, or else remove it",
                   options->output, found->first_input.text, options->input);
  return false;
}

static bool refuse_changes(const char *path, const job_provenance *found, topk_message *error) {
  return FAIL(error, "cannot resume from %s: %s; %s, or add --force to start afresh", path,
              found->changes.text,
              found->differs_only_in_files ? "add --trust-inputs if the data is the same"
                                           : "undo that");
}

/* Refuses an OUTPUT that must be kept. If the job resumes, and OUTPUT has all its results, this
 * leaves OUTPUT's facts in the output. */
static bool check_output(job_output *output, bool resumes, topk_message *error) {
  const job_options *options = &output->problem->options;
  const char *path = options->output;
  topk_result_facts facts = {0};
  job_provenance found;
  struct stat file;
  if (lstat(path, &file) != 0)
    return true;
  if (stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
      !provenance_inspect(&found, &facts, path, output->problem, output->fingerprint, error))
    return false;
  if (!facts.is_result)
    return FAIL(error,
                "%s exists and is not a result of topk, so even --force keeps it; if it is an "
                "input, add OUTPUT after it, or else remove it or choose another OUTPUT",
                path);
  if (resumes && !check_format(path, &facts, error))
    return false;
  if (resumes && facts.is_complete && !*found.changes.text) {
    output->facts = facts;
    return true;
  }
  if (!check_replaceable(options, &found, error))
    return false;
  return options->force || (resumes && facts.is_complete
                                ? refuse_changes(path, &found, error)
                                : FAIL(error, "%s exists; give --force to replace it", path));
}

static bool publish(job_output *output, topk_message *error) {
  /* Another program may have made OUTPUT while the job ran. */
  if (check_output(output, false, error))
    return part_publish(&output->part, error);
  topk_message_add(error, "; the results wait in %s for --resume", output->part.path);
  return false;
}

static bool read_checkpoints(job_checkpoints *checkpoints, job_part *part,
                             const topk_result_facts *facts, topk_message *error) {
  *checkpoints = checkpoints_after(part, facts->end);
  return checkpoints->start < 0 || checkpoints_read_latest(checkpoints, error);
}

/* A job with neither --resume nor --force may discard only what topk began and never saved. */
static bool check_nothing_lost(job_output *output, topk_message *error) {
  const char *path = output->part.path;
  topk_result_facts facts;
  job_checkpoints saved;
  if (!topk_result_inspect(path, NULL, NULL, &facts, error))
    return false;
  if (!facts.is_result)
    return FAIL(error,
                "%s is in the way, and topk did not write it or cannot read it; move it, choose "
                "another OUTPUT, or give --force to replace it",
                path);
  if (!read_checkpoints(&saved, &output->part, &facts, error))
    return false;
  const job_position reached = saved.latest.progress.origin.position;
  const bool has_progress = reached.batch > 0 || reached.column > 0 || saved.has_damaged ||
                            facts.is_complete || facts.format_version > TOPK_FORMAT_VERSION;
  return !has_progress ||
         FAIL(error,
              "%s holds saved progress; give --resume to go on from it, or --force to start afresh",
              path);
}

/* Gives the reason not to trust the progress in this job's OUTPUT.part, or NULL. */
static bool find_flaw(job_output *output, const char **flaw, topk_message *error) {
  job_checkpoints *checkpoints = &output->checkpoints;
  if (!read_checkpoints(checkpoints, &output->part, &output->facts, error))
    return false;
  bool is_intact = false;
  *flaw = NULL;
  if (strcmp(output->facts.version, topk_version()) != 0)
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
  job_provenance found;
  if (!provenance_inspect(&found, facts, path, output->problem, output->fingerprint, error) ||
      !check_format(path, facts, error))
    return false;
  if (*found.changes.text)
    return output->problem->options.force || refuse_changes(path, &found, error);
  if (facts->is_result &&
      (!part_make_own(&output->part, error) || !find_flaw(output, &flaw, error)))
    return false;
  if (flaw) {
    say_warning("%s %s, so the job starts afresh", path, flaw);
    output->checkpoints = (job_checkpoints){0};
    return true;
  }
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
      !check_output(output, options->resume, error))
    return false;
  output->part.needed_bytes = CHECKPOINT_SPARE_BYTES;
  for (int field = 0; field < TOPK_FIELD_COUNT; field++)
    output->part.needed_bytes += field_file_bytes(problem, field);
  /* Until the lock is taken, another job may be finishing. */
  if (!output->facts.is_complete &&
      (!part_hold(&output->part, error) || !check_output(output, options->resume, error)))
    return false;
  output->was_complete = output->facts.is_complete;
  if (output->was_complete || output->part.is_worthless)
    return true;
  return options->resume ? find_progress(output, error)
                         : options->force || check_nothing_lost(output, error);
}

void output_close(job_output *output) { part_release(&output->part); }

/* Where locks are kept to one node, a job on another may have overwritten the records before this
 * one loaded them. */
static bool check_records_kept(const job_output *output, topk_message *error) {
  bool is_intact;
  return checkpoints_verify_records(&output->checkpoints, &is_intact, error) &&
         (is_intact || FAIL(error, "another job is writing %s; let it end", output->part.path));
}

bool output_begin(job_output *output, const job_plan *plan, topk_message *error) {
  job_part *part = &output->part;
  output->progress.origin = plan->origin;
  if (output->checkpoints.latest.sequence > 0)
    return check_records_kept(output, error);
  const topk_result_layout layout = layout_of(output->problem);
  if (!part_renew(part, error) ||
      !layout_create(part, output->problem, output->fingerprint, error) ||
      !topk_result_inspect(part->path, NULL, &layout, &output->facts, error))
    return false;
  if (!output->facts.is_result)
    return part_fail(part, "it does not read back", error);
  output->checkpoints = checkpoints_after(part, output->facts.end);
  return part_reserve(part, checkpoints_end(&output->checkpoints), error) &&
         contents_add_header(&output->contents, &output->progress.header_checksum, error);
}

bool output_commit(job_output *output, const job_half_batch *half, topk_message *error) {
  const job_checkpoint *latest = &output->checkpoints.latest;
  const job_position then = latest->progress.origin.position;
  job_progress *progress = &output->progress;
  if (latest->sequence > 0 && then.batch == progress->origin.position.batch &&
      then.column >= half->column)
    return true;
  progress->origin.position.column = half->column;
  progress->record_bytes = half->record_bytes;
  progress->masked_nans = half->masked_nans;
  return checkpoints_commit(&output->checkpoints, progress, error);
}

bool output_finish(job_output *output, topk_message *error) {
  return output_commit(output, &(job_half_batch){0}, error) &&
         part_check_name(&output->part, error) &&
         layout_complete(&output->part, output->problem, &output->progress.totals,
                         output->resumed_rows, error) &&
         publish(output, error);
}
