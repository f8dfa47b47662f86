#include "find.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "elements.h"
#include "hdf5/attributes.h"
#include "hdf5/library.h"

enum { MOST_LISTED = 12 };

/* Coordinates and single numbers describe the data, so they count only in a file with no more. */
typedef enum priority { NOT_NUMERIC, ANCILLARY, DATA } priority;

typedef struct candidates {
  priority best;
  int64_t count;      /* of the datasets of the best priority */
  topk_message names; /* of the first few */
  char *first;
} candidates;

static priority priority_of(hid_t object) {
  /* What does not open may be the data, and choosing it brings out the reason. */
  if (object < 0)
    return DATA;
  if (H5Iget_type(object) != H5I_DATASET || topk_non_numeric_content(object))
    return NOT_NUMERIC;
  const hid_t space = H5Dget_space(object);
  const int dimensions = H5Sget_simple_extent_ndims(space);
  topk_close_id(space);
  /* netCDF-4 keeps an empty dataset for a dimension without a variable. */
  if (topk_attribute_begins(object, "NAME", "This is a netCDF dimension but not"))
    return NOT_NUMERIC;
  return dimensions < 1 || topk_attribute_begins(object, "CLASS", "DIMENSION_SCALE") ? ANCILLARY
                                                                                     : DATA;
}

static herr_t count_link(hid_t root, const char *name, const H5L_info_t *link, void *state) {
  candidates *found = state;
  /* MATLAB keeps the parts of cells and objects under these. */
  if (link->type == H5L_TYPE_SOFT || strstr(name, "#refs#") == name ||
      strstr(name, "#subsystem#") == name)
    return 0;
  const hid_t object = H5Oopen(root, name, H5P_DEFAULT);
  const priority its = priority_of(object);
  topk_close_id(object);
  if (its == NOT_NUMERIC || its < found->best)
    return 0;
  if (its > found->best) {
    free(found->first);
    *found = (candidates){.best = its, .first = strdup(name)};
  }
  if (found->count < MOST_LISTED)
    topk_message_add(&found->names, "%s/%s", found->count ? ", " : "", name);
  found->count++;
  return 0;
}

static bool list_candidates(const topk_file *file, candidates *found, topk_message *error) {
  *found = (candidates){0};
  if (H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, count_link, found) < 0) {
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

bool topk_default_path(const topk_file *file, char **path, topk_message *error) {
  candidates found = {.count = 1};
  if (has_logits(file))
    found.first = strdup("logits");
  else if (!list_candidates(file, &found, error))
    found.count = -1;
  if (found.count == 1 && found.first) {
    *path = found.first;
    return true;
  }
  free(found.first);
  if (found.count == 0)
    topk_message_set(error, "%s has no /logits, nor any other numeric dataset", file->path);
  else if (found.count == 1)
    topk_message_set(error, "out of host memory to search %s", file->path);
  else if (found.count > 1)
    topk_message_set(error, "%s has no dataset /logits: choose among %s with --dataset", file->path,
                     found.names.text);
  return false;
}

static void add_choices(const topk_file *file, topk_message *error) {
  candidates found;
  topk_message unused;
  if (list_candidates(file, &found, &unused))
    topk_message_add(error, "; its numeric datasets: %s", found.count ? found.names.text : "none");
  free(found.first);
}

/* Explains a link that is there but whose object does not open. */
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

/* Follows the path a link at a time, to the first that fails. */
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
    topk_close_id(object);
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
  *dataset = H5Dopen2(file->id, path, access);
  topk_close_id(access);
  if (*dataset < 0)
    explain_path(file, path, error);
  return *dataset >= 0;
}
