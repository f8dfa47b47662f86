#include "mapping.h"

#include <stdlib.h>

typedef struct hyperslab {
  hsize_t start[TOPK_MAX_DIMENSIONS];
  hsize_t stride[TOPK_MAX_DIMENSIONS];
  hsize_t count[TOPK_MAX_DIMENSIONS];
  hsize_t block[TOPK_MAX_DIMENSIONS];
} hyperslab;

static void select_hyperslab(hid_t space, H5S_seloper_t operation, const hyperslab *slab) {
  H5Sselect_hyperslab(space, operation, slab->start, slab->stride, slab->count, slab->block);
}

static int find_unlimited(hid_t space, hyperslab *slab) {
  if (H5Sget_select_type(space) == H5S_SEL_HYPERSLABS && H5Sis_regular_hyperslab(space) > 0 &&
      H5Sget_regular_hyperslab(space, slab->start, slab->stride, slab->count, slab->block) >= 0)
    for (int d = 0; d < H5Sget_simple_extent_ndims(space); d++)
      if (slab->count[d] == H5S_UNLIMITED || slab->block[d] == H5S_UNLIMITED)
        return d;
  return -1;
}

int topk_unlimited_dimension(hid_t space) {
  hyperslab slab;
  return find_unlimited(space, &slab);
}

int64_t topk_unlimited_length(topk_selection selection) {
  hyperslab slab;
  const int d = find_unlimited(selection.space, &slab);
  if (d < 0 || d >= selection.dimensions)
    return 0;
  const int64_t past = topk_max(selection.shape[d] - (int64_t)slab.start[d], 0);
  const int64_t stride = (int64_t)slab.stride[d], block = (int64_t)slab.block[d];
  return slab.block[d] == H5S_UNLIMITED ? past
                                        : past / stride * block + topk_min(block, past % stride);
}

int64_t topk_unlimited_blocks(topk_selection selection) {
  hyperslab slab;
  const int d = find_unlimited(selection.space, &slab);
  return d < 0
             ? 0
             : topk_ceil_div(topk_unlimited_length(selection), topk_max((int64_t)slab.block[d], 1));
}

void topk_limit_selection(hid_t space, int64_t length) {
  hyperslab slab;
  const int d = find_unlimited(space, &slab);
  if (d < 0)
    return;
  if (slab.block[d] == H5S_UNLIMITED)
    slab.block[d] = slab.stride[d] = (hsize_t)topk_max(length, 1);
  slab.count[d] = (hsize_t)length / slab.block[d];
  select_hyperslab(space, H5S_SELECT_SET, &slab);
  slab.start[d] += slab.count[d] * slab.stride[d];
  slab.count[d] = 1;
  slab.block[d] = (hsize_t)length % slab.block[d];
  select_hyperslab(space, H5S_SELECT_OR, &slab);
}

void topk_select_block(hid_t space, int64_t block) {
  hyperslab slab;
  const int d = find_unlimited(space, &slab);
  if (d < 0)
    return;
  slab.start[d] += (hsize_t)block * slab.stride[d];
  slab.count[d] = 1;
  select_hyperslab(space, H5S_SELECT_SET, &slab);
}

/* This copies a selection into a space of the dataset's present shape. */
static hid_t fitted_copy(topk_selection selection) {
  hsize_t shape[TOPK_MAX_DIMENSIONS];
  topk_to_sizes(selection.dimensions, selection.shape, shape);
  if (H5Sget_select_type(selection.space) == H5S_SEL_ALL)
    return H5Screate_simple(selection.dimensions, shape, NULL);
  const hid_t copy = H5Scopy(selection.space);
  H5Sset_extent_simple(copy, selection.dimensions, shape, NULL);
  return copy;
}

/* This returns whether the selection fills its ranges, and so is a box. */
static bool read_ranges(topk_selection selection, topk_range *ranges) {
  const bool is_all = H5Sget_select_type(selection.space) == H5S_SEL_ALL;
  hsize_t first[TOPK_MAX_DIMENSIONS] = {0}, last[TOPK_MAX_DIMENSIONS] = {0}, bounded = 1;
  if (!is_all)
    H5Sget_select_bounds(selection.space, first, last);
  for (int d = 0; d < selection.dimensions; d++) {
    const hsize_t length = is_all ? (hsize_t)selection.shape[d] : last[d] - first[d] + 1;
    ranges[d] = (topk_range){(int64_t)first[d], (int64_t)length, -1};
    bounded *= length;
  }
  return is_all || bounded == (hsize_t)H5Sget_select_npoints(selection.space);
}

int64_t topk_selected_count(topk_selection selection) {
  const H5S_sel_type type = H5Sget_select_type(selection.space);
  if (type == H5S_SEL_ALL)
    return topk_product(selection.dimensions, selection.shape);
  if (type == H5S_SEL_NONE || H5Sget_simple_extent_ndims(selection.space) != selection.dimensions)
    return 0;
  hsize_t origin[TOPK_MAX_DIMENSIONS] = {0}, shape[TOPK_MAX_DIMENSIONS];
  topk_to_sizes(selection.dimensions, selection.shape, shape);
  const hid_t within = fitted_copy(selection);
  if (H5Sselect_valid(within) <= 0)
    H5Sselect_hyperslab(within, H5S_SELECT_AND, origin, NULL, shape, NULL);
  const int64_t count = H5Sget_select_npoints(within);
  topk_close_id(within);
  return count;
}

/* This matches each dimension with the source's. It succeeds where the selections have one shape,
 * apart from dimensions of length 1. */
static bool pair_dimensions(topk_mapping *mapping, int dimensions, int source_dimensions) {
  int e = 0;
  for (int d = 0; d < dimensions; d++) {
    if (mapping->ranges[d].length == 1)
      continue;
    while (e < source_dimensions && mapping->source_ranges[e].length == 1)
      e++;
    if (e == source_dimensions || mapping->source_ranges[e].length != mapping->ranges[d].length)
      return false;
    mapping->ranges[d].source_dimension = e++;
  }
  return true;
}

static bool allocate(topk_mapping *mapping, struct topk_storage *source, int dimensions,
                     int source_dimensions) {
  topk_range *ranges = calloc((size_t)dimensions + (size_t)source_dimensions + 1, sizeof *ranges);
  if (ranges)
    *mapping =
        (topk_mapping){.source = source, .ranges = ranges, .source_ranges = ranges + dimensions};
  return ranges != NULL;
}

bool topk_mapping_of_box(topk_mapping *mapping, struct topk_storage *source, int source_dimensions,
                         const int64_t *source_shape, int dimensions, const topk_box *box) {
  if (!allocate(mapping, source, dimensions, source_dimensions))
    return false;
  for (int d = 0; d < dimensions; d++)
    mapping->ranges[d] = (topk_range){box->start[d], box->count[d], -1};
  for (int e = 0; e < source_dimensions; e++)
    mapping->source_ranges[e] = (topk_range){0, source_shape[e], -1};
  pair_dimensions(mapping, dimensions, source_dimensions);
  return true;
}

bool topk_mapping_create(topk_mapping *mapping, struct topk_storage *source,
                         topk_selection selection, topk_selection in_source) {
  if (!allocate(mapping, source, selection.dimensions, in_source.dimensions))
    return false;
  if (!read_ranges(selection, mapping->ranges) || !read_ranges(in_source, mapping->source_ranges) ||
      !pair_dimensions(mapping, selection.dimensions, in_source.dimensions)) {
    mapping->selection = fitted_copy(selection);
    mapping->source_selection = fitted_copy(in_source);
  }
  return true;
}

void topk_mapping_free(topk_mapping *mapping) {
  topk_close_id(mapping->selection);
  topk_close_id(mapping->source_selection);
  free(mapping->ranges);
}
