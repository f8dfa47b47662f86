#include "provenance.h"

#include "layout.h"

/* The attribute `source` has the inputs' names with line breaks between them. A name may hold line
 * breaks of its own, so names are compared line by line. */
typedef struct name_line {
  const char *text;
  int length;
} name_line;

static name_line line_at(const char *text) { return (name_line){text, (int)strcspn(text, "\n")}; }

/* Returns NULL after the last line. */
static const char *after(name_line line) {
  return line.text[line.length] ? line.text + line.length + 1 : NULL;
}

static bool are_equal(name_line a, name_line b) {
  return a.length == b.length && memcmp(a.text, b.text, (size_t)a.length) == 0;
}

static name_line without_folder(name_line line) {
  const char *slash = memrchr(line.text, '/', (size_t)line.length);
  return slash ? line_at(slash + 1) : line;
}

static bool has_line(const char *lines, name_line line) {
  while (lines && !are_equal(line_at(lines), line))
    lines = after(line_at(lines));
  return lines != NULL;
}

/* Inputs may move to other folders. But if one is given by a path that the result has at another
 * place, their order has changed, as with a/x.h5 and b/x.h5. Only the first new path is looked up,
 * which keeps the time linear. */
static topk_message compare_names(const char *stored, const job_options *options) {
  topk_message change = {""};
  const char *rest = stored;
  bool has_moved = false;
  for (int i = 0; i < options->input_count; i++)
    for (const char *name = options->inputs[i]; name; name = after(line_at(name))) {
      const name_line is = line_at(name), was = line_at(rest ? rest : "not given");
      const bool is_first_move = !has_moved && !are_equal(was, is);
      if (!rest || !are_equal(without_folder(was), without_folder(is)) ||
          (is_first_move && has_line(after(was), is))) {
        topk_message_set(&change, "input %d was %.*s and is now %s", i + 1, was.length, was.text,
                         options->inputs[i]);
        return change;
      }
      has_moved |= is_first_move;
      rest = after(was);
    }
  if (rest)
    topk_message_set(&change, "the input %.*s is no longer given", line_at(rest).length, rest);
  return change;
}

static bool starts_with_input(const char *stored, const char *input) {
  for (const char *line = stored; line && line - stored < PATH_MAX; line = after(line_at(line))) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s", (int)(line - stored) + line_at(line).length, stored);
    if (strcmp(name, input) == 0 || topk_is_same_file(name, input))
      return true;
  }
  return false;
}

/* The result lists rank 0's files. A change to another host's copy shows in the latest time. */
static topk_message compare_files(const topk_result_sources *stored, const job_problem *problem,
                                  const watched_file *latest) {
  topk_message names = {""}, change = {""};
  if (stored->files)
    names = topk_inodes_changed(&problem->files, stored->files);
  if (!*names.text && latest->time > stored->latest_time)
    names = latest->name;
  if (*names.text)
    topk_message_set(&change, "the size or modification time of %s has changed", names.text);
  return change;
}

static void add_change(job_provenance *found, const char *change) {
  if (*change)
    topk_message_add(&found->changes, "%s%s", *found->changes.text ? ", and " : "", change);
}

static void compare(job_provenance *found, const topk_result_facts *facts,
                    const topk_result_sources *stored, const job_problem *problem,
                    const job_fingerprint *fingerprint) {
  const job_options *options = &problem->options;
  if (strcmp(facts->fingerprint, fingerprint->digits) != 0)
    add_change(found, fingerprint_difference(facts->settings, fingerprint->settings).text);
  const topk_message renamed =
      stored->names ? compare_names(stored->names, options) : (topk_message){""};
  add_change(found, renamed.text);
  /* Files are matched by their order, which means nothing once the names differ. */
  if (!options->trusts_inputs && !*renamed.text) {
    found->differs_only_in_files = !*found->changes.text;
    add_change(found, compare_files(stored, problem, &fingerprint->latest_file).text);
  }
  const name_line first = line_at(stored->names ? stored->names : "an unknown input");
  topk_message_set(&found->first_input, "%.*s", first.length, first.text);
  found->has_same_first_input = starts_with_input(stored->names, options->input);
}

bool provenance_inspect(job_provenance *found, topk_result_facts *facts, const char *path,
                        const job_problem *problem, const job_fingerprint *fingerprint,
                        topk_message *error) {
  const topk_result_layout layout = layout_of(problem);
  topk_result_sources stored;
  *found = (job_provenance){0};
  const bool ok = topk_result_inspect(path, &stored, &layout, facts, error);
  if (facts->is_result)
    compare(found, facts, &stored, problem, fingerprint);
  topk_result_sources_free(&stored);
  return ok;
}
