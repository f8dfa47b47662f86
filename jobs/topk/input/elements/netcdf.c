#include "netcdf.h"

#include "scales.h"

bool topk_is_in_netcdf(hid_t object) {
  return H5Aexists_by_name(object, "/", "_NCProperties", H5P_DEFAULT) > 0;
}

typedef struct unlimited_search {
  hobj_ref_t scales[TOPK_MAX_DIMENSIONS]; /* A dimension that is not unlimited has 0. */
  int64_t *shape;
  bool has_grown;
} unlimited_search;

static int read_extent(hid_t dataset, hsize_t *shape, hsize_t *largest) {
  const hid_t space = H5Dget_space(dataset);
  const int dimensions = H5Sget_simple_extent_dims(space, shape, largest);
  topk_close_id(space);
  return dimensions;
}

static herr_t measure_variable(hid_t root, const char *name, const H5L_info_t *link, void *state) {
  unlimited_search *search = state;
  const hid_t object = link->type == H5L_TYPE_HARD ? H5Oopen(root, name, H5P_DEFAULT) : -1;
  hsize_t shape[TOPK_MAX_DIMENSIONS], largest[TOPK_MAX_DIMENSIONS];
  const int dimensions =
      H5Iget_type(object) == H5I_DATASET ? read_extent(object, shape, largest) : 0;
  for (int e = 0; e < dimensions; e++)
    for (int d = 0; largest[e] == H5S_UNLIMITED && d < TOPK_MAX_DIMENSIONS; d++) {
      if (!search->scales[d] || (int64_t)shape[e] <= search->shape[d])
        continue;
      hobj_ref_t scales[TOPK_MAX_DIMENSIONS];
      topk_read_scales(object, scales);
      if (scales[e] == search->scales[d] && !topk_is_bare_dimension(object)) {
        search->shape[d] = (int64_t)shape[e];
        search->has_grown = true;
      }
    }
  topk_close_id(object);
  return 0;
}

/* Before version 4.4.1, netCDF marked only its dimensions. */
static bool is_netcdf_dimension(hid_t dataset, hobj_ref_t reference) {
  if (topk_is_in_netcdf(dataset))
    return true;
  char path[PATH_MAX];
  const hid_t scale = topk_open_scale(dataset, reference, path);
  const bool is_marked =
      scale >= 0 && (H5Aexists(scale, "_Netcdf4Dimid") > 0 || topk_is_bare_dimension(scale));
  topk_close_id(scale);
  return is_marked;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the search writes to it. */
bool topk_extend_to_unlimited(hid_t dataset, int64_t *shape) {
  hsize_t largest[TOPK_MAX_DIMENSIONS] = {0};
  read_extent(dataset, NULL, largest);
  unlimited_search search = {.shape = shape};
  topk_read_scales(dataset, search.scales);
  bool has_unlimited = false;
  for (int d = 0; d < TOPK_MAX_DIMENSIONS; d++) {
    if (search.scales[d] && largest[d] == H5S_UNLIMITED &&
        is_netcdf_dimension(dataset, search.scales[d]))
      has_unlimited = true;
    else
      search.scales[d] = 0;
  }
  if (has_unlimited)
    H5Lvisit_by_name(dataset, "/", H5_INDEX_NAME, H5_ITER_NATIVE, measure_variable, &search,
                     H5P_DEFAULT);
  return search.has_grown;
}

bool topk_default_fill(hid_t type, uint64_t *fill) {
  topk_encoding own;
  const H5T_class_t class = H5Tget_class(type);
  if ((class != H5T_INTEGER && class != H5T_FLOAT) || !topk_recognise_type(type, &own) ||
      (class == H5T_FLOAT && own.size < 4))
    return false;
  const uint64_t ones = UINT64_MAX >> (64 - 8 * own.size), is_long = own.size == 8;
  hid_t from = H5T_NATIVE_UINT64;
  *fill = ones - is_long;
  if (class == H5T_FLOAT) {
    from = H5T_NATIVE_DOUBLE;
    memcpy(fill, &(double){0x1.ep122}, sizeof *fill);
  } else if (own.kind == TOPK_KIND_SIGNED) {
    from = H5T_NATIVE_INT64;
    *fill = is_long - ones / 2;
  }
  return H5Tconvert(from, type, 1, fill, NULL, H5P_DEFAULT) >= 0;
}
