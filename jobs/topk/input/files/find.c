#include "find.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "hdf5/attributes.h"
#include "hdf5/library.h"
#include "input/elements/array_types.h"
#include "input/elements/elements.h"
#include "input/elements/netcdf.h"
#include "input/elements/scales.h"

enum { MOST_LISTED = 12 };

#define NO_MEMORY "out of host memory to search %s"

/* Coordinates, their bounds and single numbers describe the data, so they count only in a file with
 * no more. What is not numeric is listed only in a file that has nothing else. */
typedef enum priority { NOT_NUMERIC, ANCILLARY, DATA } priority;

typedef struct candidates {
  const char *const *other_paths;
  topk_message ancillary; /* Attributes call these names ancillary. Spaces surround each. */
  priority best;
  int64_t count;      /* So many datasets have the best priority. */
  topk_message names; /* These are the names of the first few. */
  char *first;
  topk_message sparse; /* The parts of this latest sparse matrix are passed over. */
} candidates;

static const char *last_name(const char *path) {
  return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* This returns the path from the root, as netCDF shows it. */
static topk_message shown_path(const char *path) {
  path += strspn(path, "/");
  const char *name = last_name(path);
  const size_t hidden = strstr(name, TOPK_NON_COORDINATE) == name ? strlen(TOPK_NON_COORDINATE) : 0;
  topk_message shown;
  topk_message_set(&shown, "/%.*s%s", (int)(name - path), path, name + hidden);
  return shown;
}

static topk_message between_spaces(const char *path) {
  topk_message word;
  topk_message_set(&word, " %s ", last_name(shown_path(path).text));
  return word;
}

/* MATLAB keeps the parts of cells and objects under these. */
static bool is_hidden(const char *name, const H5L_info_t *link) {
  return link->type == H5L_TYPE_SOFT || strstr(name, "#refs#") == name ||
         strstr(name, "#subsystem#") == name;
}

static herr_t note_ancillary(hid_t root, const char *name, const H5L_info_t *link, void *state) {
  static const char *const attributes[] = {"bounds", "climatology", "coordinates"};
  topk_message *ancillary = &((candidates *)state)->ancillary;
  const hid_t object = is_hidden(name, link) ? -1 : H5Oopen(root, name, H5P_DEFAULT);
  for (size_t i = 0; object >= 0 && i < sizeof attributes / sizeof *attributes; i++) {
    topk_message names = topk_attribute_text(object, attributes[i]);
    for (char *rest = names.text, *word; (word = strtok_r(rest, " ", &rest));)
      if (!strstr(ancillary->text, between_spaces(word).text))
        topk_message_add(ancillary, "%s", between_spaces(word).text);
  }
  topk_close_id(object);
  return 0;
}

static priority priority_of(const candidates *found, hid_t object, const char *name) {
  /* These may be the data, and choosing one brings out why it cannot be read. */
  if (object < 0 || topk_is_sparse_matrix(object))
    return DATA;
  if (topk_non_numeric_content(object))
    return NOT_NUMERIC;
  const hid_t space = H5Dget_space(object);
  hsize_t shape[TOPK_MAX_DIMENSIONS];
  const int dimensions = topk_add_array_shape(object, H5Sget_simple_extent_ndims(space), shape);
  topk_close_id(space);
  return dimensions == 0 || topk_is_scale(object) ||
                 strstr(found->ancillary.text, between_spaces(name).text)
             ? ANCILLARY
             : DATA;
}

static bool is_passed_over(const candidates *found, const char *name) {
  const topk_message path = shown_path(name);
  for (int i = 0; found->other_paths && i < TOPK_MAX_OTHER_PATHS; i++)
    if (found->other_paths[i] && strcmp(shown_path(found->other_paths[i]).text, path.text) == 0)
      return true;
  return *found->sparse.text && strstr(path.text, found->sparse.text) == path.text;
}

static herr_t count_link(hid_t root, const char *name, const H5L_info_t *link, void *state) {
  candidates *found = state;
  if (is_hidden(name, link) || is_passed_over(found, name))
    return 0;
  const hid_t object = H5Oopen(root, name, H5P_DEFAULT);
  const priority its = priority_of(found, object, name);
  const char *content = object < 0 ? NULL : topk_non_numeric_content(object);
  topk_close_id(object);
  if (its == DATA && content)
    topk_message_set(&found->sparse, "%s/", shown_path(name).text);
  if (its < found->best)
    return 0;
  if (its > found->best) {
    free(found->first);
    found->first = strdup(name);
    found->best = its;
    found->count = 0;
    found->names.text[0] = '\0';
  }
  if (found->count < MOST_LISTED) {
    topk_message_add(&found->names, "%s%s", found->count ? ", " : "", shown_path(name).text);
    if (content)
      topk_message_add(&found->names, " (which %s)", content);
  }
  found->count++;
  return 0;
}

static bool list_candidates(const topk_file *file, candidates *found, topk_message *error) {
  if (H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, note_ancillary, found) < 0 ||
      H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, count_link, found) < 0) {
    const topk_message cause = topk_hdf5_cause();
    topk_message_set(error, "%s", file->path);
    topk_add_metadata_cause(error, &cause);
    return false;
  }
  if (found->count > MOST_LISTED)
    topk_message_add(&found->names, " and %" PRId64 " more", found->count - MOST_LISTED);
  return true;
}

static bool has_logits(const topk_file *file) {
  if (H5Lexists(file->id, "/logits", H5P_DEFAULT) <= 0)
    return false;
  const hid_t object = H5Oopen(file->id, "/logits", H5P_DEFAULT);
  const bool may_be_dataset = object < 0 || H5Iget_type(object) == H5I_DATASET;
  topk_close_id(object);
  return may_be_dataset;
}

bool topk_default_path(const topk_file *file, const topk_request *request, char **path,
                       topk_message *error) {
  if (has_logits(file))
    return (*path = strdup("logits")) || TOPK_COMPLAIN(error, NO_MEMORY, file->path);
  candidates found = {.other_paths = request->other_paths};
  const bool is_listed = list_candidates(file, &found, error);
  *path = found.first;
  if (!is_listed)
    return false;
  if (found.best == NOT_NUMERIC)
    return TOPK_COMPLAIN(error, "%s has no /logits, nor any other numeric dataset to choose%s%s",
                         file->path, found.count ? "; it has " : "", found.names.text);
  if (found.count > 1)
    return TOPK_COMPLAIN(error, "%s has no dataset /logits: choose among %s with --dataset",
                         file->path, found.names.text);
  return *path || TOPK_COMPLAIN(error, NO_MEMORY, file->path);
}

static void add_choices(const topk_file *file, topk_message *error) {
  candidates found = {0};
  topk_message unused;
  if (list_candidates(file, &found, &unused))
    topk_message_add(error, "; its numeric datasets: %s",
                     found.best == NOT_NUMERIC ? "none" : found.names.text);
  free(found.first);
}

static void explain_object(const topk_file *file, const char *path, hid_t object,
                           topk_message *error) {
  topk_message_set(error, "%s in %s %s, not a dataset", path, file->path,
                   topk_non_numeric_content(object));
  if (topk_is_sparse_matrix(object))
    topk_message_add(error, ": save it as a dense array, with toarray() in Python or full() in "
                            "MATLAB");
  else
    add_choices(file, error);
}

/* This explains a link that is there but whose object does not open. */
static void explain_link(const topk_file *file, const char *path, const topk_message *cause,
                         topk_message *error) {
  H5L_info_t link = {0};
  char value[2 * PATH_MAX] = "";
  const char *other_name = NULL, *other_path = NULL;
  topk_message_set(error, "%s in %s", path, file->path);
  if (H5Lget_info(file->id, path, &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD ||
      H5Lget_val(file->id, path, value, sizeof value - 1, H5P_DEFAULT) < 0) {
    topk_add_metadata_cause(error, cause);
  } else if (link.type == H5L_TYPE_EXTERNAL && link.u.val_size < sizeof value &&
             H5Lunpack_elink_val(value, link.u.val_size, NULL, &other_name, &other_path) >= 0) {
    topk_file *other = NULL;
    topk_message reason = *cause;
    char found[PATH_MAX];
    if (topk_find_referred(file->path, other_name, "HDF5_EXT_PREFIX", found, &reason))
      topk_file_open(&other, found, &reason);
    topk_file_close(other);
    topk_message_add(error, " links to %s in %s, which does not open: %s", other_path, other_name,
                     reason.text);
  } else {
    topk_message_add(error, " links to %s, which does not open: %s", value, cause->text);
  }
}

/* This follows the path a link at a time, to the first that fails. */
static void explain_path(const topk_file *file, const char *path, topk_message *error) {
  char part[PATH_MAX];
  for (size_t end = 0; path[end];) {
    end += strspn(path + end, "/");
    end += strcspn(path + end, "/");
    snprintf(part, sizeof part, "%.*s", (int)end, path);
    if (H5Lexists(file->id, part, H5P_DEFAULT) <= 0)
      break;
    const hid_t object = H5Oopen(file->id, part, H5P_DEFAULT);
    if (object < 0) {
      const topk_message cause = topk_hdf5_cause();
      explain_link(file, part, &cause, error);
      return;
    }
    const bool is_other_object =
        !path[end + strspn(path + end, "/")] && H5Iget_type(object) != H5I_DATASET;
    if (is_other_object)
      explain_object(file, path, object, error);
    topk_close_id(object);
    if (is_other_object)
      return;
  }
  topk_message_set(error, "%s has no dataset %s", file->path, path);
  add_choices(file, error);
}

bool topk_open_path(const topk_file *file, const char *path, const char *external_folder,
                    hid_t *dataset, topk_message *error) {
  /* Readers keep decoded chunks themselves. */
  const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
  H5Pset_chunk_cache(access, 1, 0, 1);
  if (external_folder)
    H5Pset_efile_prefix(access, external_folder);
  char renamed[PATH_MAX];
  snprintf(renamed, sizeof renamed, "%.*s" TOPK_NON_COORDINATE "%s", (int)(last_name(path) - path),
           path, last_name(path));
  *dataset =
      H5Dopen2(file->id, H5Lexists(file->id, renamed, H5P_DEFAULT) > 0 ? renamed : path, access);
  topk_close_id(access);
  if (*dataset < 0)
    explain_path(file, path, error);
  return *dataset >= 0;
}
