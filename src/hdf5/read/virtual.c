#include "virtual.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "storage.h"

enum {
  MOST_NESTED = 8,
  LONGEST_GAP = 16,        /* in the numbers of sources, that is noticed */
  USUALLY_OPEN = 32,       /* sources open at once, when they are read one after another */
  OTHER_DESCRIPTORS = 128, /* left for the rest of the process */
  CACHE_SLOTS = 10007
};

typedef struct mapping {
  hid_t target; /* where in the virtual dataset */
  hid_t source;
  char file[PATH_MAX]; /* both may have %b for a block's number, and %% for % */
  char path[PATH_MAX];
} mapping;

/* Mappings in a row often share a source, so the latest stays open. */
typedef struct survey {
  topk_dataset *dataset;
  int depth;
  topk_file *file; /* NULL for the virtual dataset's own */
  topk_dataset *source;
  char file_name[PATH_MAX];
  char path[PATH_MAX];
  int64_t files;
  int64_t covered; /* elements */
} survey;

typedef struct pattern {
  hsize_t start[TOPK_MAX_RANK], stride[TOPK_MAX_RANK], count[TOPK_MAX_RANK], block[TOPK_MAX_RANK];
} pattern;

static bool read_pattern(hid_t selection, pattern *slabs) {
  return H5Sget_select_type(selection) == H5S_SEL_HYPERSLABS &&
         H5Sis_regular_hyperslab(selection) > 0 &&
         H5Sget_regular_hyperslab(selection, slabs->start, slabs->stride, slabs->count,
                                  slabs->block) >= 0;
}

/* The dimension in which the selection has no end, or -1. */
static int endless_dimension(hid_t selection, pattern *slabs) {
  if (read_pattern(selection, slabs))
    for (int d = 0; d < H5Sget_simple_extent_ndims(selection); d++)
      if (slabs->count[d] == H5S_UNLIMITED || slabs->block[d] == H5S_UNLIMITED)
        return d;
  return -1;
}

static hsize_t smaller(hsize_t a, hsize_t b) { return a < b ? a : b; }

/* How many of the selected elements the dataset has. */
static int64_t count_within(hid_t selection, const topk_description *description) {
  pattern slabs;
  if (H5Sget_select_type(selection) == H5S_SEL_ALL)
    return topk_product(description->rank, description->shape);
  if (H5Sget_simple_extent_ndims(selection) != description->rank)
    return 0;
  if (!read_pattern(selection, &slabs))
    return H5Sget_select_npoints(selection);
  hsize_t total = 1;
  for (int d = 0; d < description->rank; d++) {
    const hsize_t size = (hsize_t)description->shape[d];
    const hsize_t room = size - smaller(size, slabs.start[d]);
    const hsize_t whole = smaller(slabs.count[d] - 1, room / slabs.stride[d]);
    total *= whole * slabs.block[d] + smaller(slabs.block[d], room - whole * slabs.stride[d]);
  }
  return (int64_t)total;
}

/* Returns whether the name depends on the block. */
static bool expand(const char *name, int64_t block, char expanded[PATH_MAX]) {
  bool is_numbered = false;
  int length = 0;
  for (; *name && length < PATH_MAX - 32; name++) {
    if (name[0] == '%' && name[1] == 'b') {
      length += snprintf(expanded + length, 32, "%" PRId64, block);
      is_numbered = true;
    } else {
      expanded[length++] = *name;
    }
    name += name[0] == '%' && name[1];
  }
  expanded[length] = '\0';
  return is_numbered;
}

static void learn_from_source(survey *state) {
  topk_dataset *dataset = state->dataset;
  topk_description *description = &dataset->description;
  const topk_description *source = &state->source->description;
  dataset->sources.count += topk_max(state->source->sources.count, 1);
  dataset->sources.chunk_bytes = topk_max(dataset->sources.chunk_bytes, source->chunk_bytes);
  if (source->is_chunked && !description->is_chunked && source->rank <= description->rank) {
    description->is_chunked = true;
    memcpy(description->chunk + description->rank - source->rank, source->chunk,
           (size_t)source->rank * sizeof *source->chunk);
  }
  if (state->source->has_gaps && !dataset->has_gaps) {
    dataset->has_gaps = true;
    description->warning = source->warning;
  }
}

static bool open_source(survey *state, const char *file_name, const char *path,
                        topk_message *error) {
  const bool is_same_file = state->source && strcmp(file_name, state->file_name) == 0;
  if (is_same_file && strcmp(path, state->path) == 0)
    return true;
  topk_dataset_close(state->source);
  state->source = NULL;
  snprintf(state->file_name, PATH_MAX, "%s", file_name);
  snprintf(state->path, PATH_MAX, "%s", path);
  if (!is_same_file) {
    char own_name[PATH_MAX] = "";
    H5Fget_name(state->dataset->id, own_name, sizeof own_name);
    topk_file_close(state->file);
    const bool is_own = strcmp(file_name, ".") == 0;
    state->files += !is_own;
    if (is_own ? !topk_file_open(&state->file, own_name, error)
               : !topk_file_open_referred(&state->file, state->dataset->id, file_name,
                                          "HDF5_VDS_PREFIX", error))
      return false;
  }
  if (!topk_source_open(&state->source, state->file, path, state->depth + 1, error))
    return false;
  learn_from_source(state);
  return topk_inodes_join(&state->dataset->files, &state->source->files, error);
}

static bool open_block(survey *state, const mapping *map, int64_t block, topk_message *error) {
  char file_name[PATH_MAX], path[PATH_MAX];
  expand(map->file, block, file_name);
  expand(map->path, block, path);
  return open_source(state, file_name, path, error);
}

/* HDF5 ends the dataset before the first numbered source that is missing, even if more follow. */
static bool has_no_later_source(survey *state, const mapping *map, int64_t blocks,
                                topk_message *error) {
  for (int64_t block = blocks + 1; block <= blocks + LONGEST_GAP; block++)
    if (open_block(state, map, block, error))
      return open_block(state, map, blocks, error);
  return true;
}

static bool survey_mapping(survey *state, const mapping *map, topk_message *error) {
  const topk_description *description = &state->dataset->description;
  char name[PATH_MAX];
  pattern slabs;
  const int endless = endless_dimension(map->target, &slabs);
  const bool is_numbered =
      endless >= 0 && (expand(map->file, 0, name) || expand(map->path, 0, name));
  int64_t blocks = 1, supplied = 0;
  if (is_numbered)
    blocks = topk_max(1, topk_ceil_div(description->shape[endless] - (int64_t)slabs.start[endless],
                                       (int64_t)slabs.stride[endless]));
  for (int64_t block = 0; block < blocks; block++) {
    if (!open_block(state, map, block, error))
      return false;
    supplied += count_within(map->source, &state->source->description);
  }
  const int64_t wanted = count_within(map->target, description);
  if (endless < 0 && supplied != wanted)
    return TOPK_COMPLAIN(error, "%s no longer has the shape that was mapped: map it again",
                         state->source->name.text);
  state->covered = topk_min(state->covered + topk_min(supplied, wanted), INT64_MAX / 2);
  return !is_numbered || has_no_later_source(state, map, blocks, error);
}

static bool survey_mappings(survey *state, hid_t creation, topk_message *error) {
  size_t count = 0;
  H5Pget_virtual_count(creation, &count);
  bool is_sound = true;
  for (size_t i = 0; i < count && is_sound; i++) {
    mapping map = {.target = H5Pget_virtual_vspace(creation, i)};
    map.source = H5Pget_virtual_srcspace(creation, i);
    H5Pget_virtual_filename(creation, i, map.file, sizeof map.file - 1);
    H5Pget_virtual_dsetname(creation, i, map.path, sizeof map.path - 1);
    if (H5Sget_select_type(map.target) != H5S_SEL_NONE)
      is_sound = survey_mapping(state, &map, error);
    topk_close_id(map.target);
    topk_close_id(map.source);
  }
  topk_dataset_close(state->source);
  topk_file_close(state->file);
  return is_sound;
}

bool topk_inspect_virtual(topk_dataset *dataset, hid_t creation, int depth, topk_message *error) {
  topk_description *description = &dataset->description;
  if (depth == MOST_NESTED)
    return TOPK_BLAME(error, dataset, " is its own source, or is nested %d deep", MOST_NESTED);
  survey state = {.dataset = dataset, .depth = depth};
  if (!survey_mappings(&state, creation, error)) {
    const topk_message reason = *error;
    return depth == 0 &&
           TOPK_BLAME(error, dataset, " is virtual, and a source cannot be read: %s", reason.text);
  }
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
      (rlim_t)state.files + OTHER_DESCRIPTORS > limit.rlim_cur)
    return TOPK_BLAME(error, dataset, " has %" PRId64 " source files: raise ulimit -n to %" PRId64,
                      state.files, state.files + OTHER_DESCRIPTORS);
  const int64_t elements = topk_product(description->rank, description->shape);
  if (elements > 0 && state.covered == 0)
    return TOPK_BLAME(error, dataset, " is virtual, and was never written: it maps no source");
  if (state.covered < elements) {
    dataset->has_gaps = true;
    topk_message_set(&description->warning,
                     "%s is virtual, and %" PRId64 " unwritten elements of %" PRId64
                     " have no source: they read as its fill value (0 unless set)",
                     dataset->name.text, elements - state.covered, elements);
  }
  description->chunk_bytes = dataset->sources.chunk_bytes;
  if (dataset->sources.chunk_bytes > 0)
    topk_set_source_cache(dataset, 0);
  return true;
}

void topk_set_source_cache(topk_dataset *dataset, int64_t spare_bytes) {
  topk_hdf5_lock();
  dataset->sources.cache_bytes = 2 * dataset->sources.chunk_bytes + spare_bytes;
  dataset->sources.bytes_read = -1; /* so that the next read opens them anew */
  topk_hdf5_unlock();
}

bool topk_limit_sources(topk_dataset *dataset, int64_t bytes, topk_message *error) {
  /* The caches hold what was read since the sources were opened, and what is about to be. */
  int64_t period = INT64_MAX / 2;
  if (dataset->sources.count > 1 && dataset->sources.chunk_bytes > 0)
    period = dataset->sources.cache_bytes / 2;
  if (dataset->sources.count > USUALLY_OPEN)
    period = topk_min(period, topk_stored_bytes(&dataset->description) / dataset->sources.count *
                                  USUALLY_OPEN);
  if (dataset->sources.bytes_read >= 0 && dataset->sources.bytes_read < period) {
    dataset->sources.bytes_read += bytes;
    return true;
  }
  dataset->sources.bytes_read = bytes;
  const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
  H5Pset_chunk_cache(access, CACHE_SLOTS, (size_t)dataset->sources.cache_bytes, 1);
  const bool is_open = topk_reopen(dataset, access, error);
  topk_close_id(access);
  return is_open;
}
