#include "coordinates.h"

#include <stdio.h>

#include "dataset.h"
#include "scales.h"

/* The dataset in its latest file, whose scales lie beside it even behind an external link. */
typedef struct holder {
  topk_storage *storage;
  topk_file file;
  hobj_ref_t scales[TOPK_MAX_DIMENSIONS];
  topk_message error; /* why the rest is not valid */
} holder;

static void open_holder(holder *it, const topk_dataset *dataset) {
  topk_hdf5_lock();
  topk_hdf5_take_unreadable();
  *it = (holder){.storage = dataset->latest};
  if (!topk_storage_reopen(it->storage, &it->error))
    return;
  topk_read_scales(it->storage->id, it->scales);
  it->file.id = H5Iget_file_id(it->storage->id);
  snprintf(it->file.path, sizeof it->file.path, "%s", it->storage->data_path);
}

/* A scale or an attribute that could not be read must not pass for one that is absent. */
static bool check_readable(holder *it, topk_message *fault) {
  const topk_message cause = topk_hdf5_take_unreadable();
  if (*cause.text && !*it->error.text) {
    topk_message_set(&it->error, "%s", it->storage->data_path);
    topk_add_metadata_cause(&it->error, &cause);
  }
  *fault = it->error;
  return !*fault->text;
}

static void close_holder(const holder *it) {
  topk_close_id(it->file.id);
  topk_hdf5_unlock();
}

/* Negative unless the dimension has a scale with one dimension, and values. */
static hid_t open_scale(const holder *it, int d, char path[PATH_MAX], int64_t *length) {
  const hid_t scale = topk_open_scale(it->file.id, it->scales[d], path);
  if (scale < 0)
    return scale;
  const hid_t space = H5Dget_space(scale);
  const bool is_coordinate =
      H5Sget_simple_extent_ndims(space) == 1 && !topk_is_bare_dimension(scale);
  *length = H5Sget_simple_extent_npoints(space);
  topk_close_id(space);
  if (!is_coordinate)
    topk_close_id(scale);
  return is_coordinate ? scale : H5I_INVALID_HID;
}

/* NaN for text, and for whatever else HDF5 does not give as numbers. */
static void read_ends(hid_t scale, int64_t length, float ends[2]) {
  const hsize_t points[] = {0, (hsize_t)length - 1}, count = 2;
  const hid_t in_file = H5Dget_space(scale), in_memory = H5Screate_simple(1, &count, NULL);
  if (length == 0 || H5Sselect_elements(in_file, H5S_SELECT_SET, count, points) < 0 ||
      H5Dread(scale, H5T_NATIVE_FLOAT, in_memory, in_file, H5P_DEFAULT, ends) < 0)
    ends[0] = ends[1] = NAN;
  topk_close_id(in_memory);
  topk_close_id(in_file);
}

static void leave_out(topk_coordinate *coordinate) {
  topk_dataset_close(coordinate->values);
  coordinate->values = NULL;
}

static bool check_length(const topk_coordinate *coordinate, const topk_dataset *dataset, int d,
                         topk_message *fault) {
  const topk_description *own = &coordinate->values->description;
  return (own->dimensions == 1 && own->shape[0] == dataset->description.shape[d]) ||
         TOPK_COMPLAIN_OF(fault, coordinate->values->latest->name,
                          " is not as long as its dimension of %s", dataset->description.path);
}

static bool open_coordinate(topk_coordinate *coordinate, holder *it, const topk_dataset *dataset,
                            int d) {
  char path[PATH_MAX];
  int64_t length;
  const hid_t scale = open_scale(it, d, path, &length);
  if (scale >= 0)
    read_ends(scale, length, coordinate->ends);
  topk_close_id(scale);
  const topk_request request = {.path = path, .role = TOPK_ROLE_COORDINATE};
  return check_readable(it, &coordinate->fault) &&
         (scale < 0 ||
          (topk_dataset_open(&coordinate->values, &it->file, &request, &coordinate->fault) &&
           check_length(coordinate, dataset, d, &coordinate->fault)));
}

void topk_coordinates_open(topk_coordinate *coordinates, const topk_dataset *dataset,
                           uint32_t wanted) {
  holder it;
  open_holder(&it, dataset);
  for (int d = 0; d < dataset->description.dimensions; d++)
    if (wanted >> d & 1 && !open_coordinate(&coordinates[d], &it, dataset, d))
      leave_out(&coordinates[d]);
    else
      coordinates[d].fault.text[0] = '\0';
  close_holder(&it);
}

void topk_coordinates_close(topk_coordinate *coordinates) {
  for (int d = 0; d < TOPK_MAX_DIMENSIONS; d++)
    leave_out(&coordinates[d]);
}

/* A grid that is flipped or shifted shows at its ends. Rounding is no difference. */
static void compare_ends(topk_coordinate *coordinate, hid_t scale, int64_t length,
                         const char *name) {
  const float *first = coordinate->ends, slack = 1e-5F * (fabsf(first[0]) + fabsf(first[1]));
  float own[2];
  read_ends(scale, length, own);
  if (fabsf(own[0] - first[0]) > slack || fabsf(own[1] - first[1]) > slack)
    topk_message_set(&coordinate->warning,
                     "%s runs from %g to %g, but in the first input from %g to %g; the inputs are "
                     "joined by position all the same",
                     name, (double)own[0], (double)own[1], (double)first[0], (double)first[1]);
}

static bool append(topk_coordinate *coordinate, holder *it, const topk_dataset *dataset, int d,
                   topk_message *fault) {
  const topk_description *first = &coordinate->values->description;
  char path[PATH_MAX];
  int64_t length;
  const hid_t scale = open_scale(it, d, path, &length);
  if (scale < 0)
    return check_readable(it, fault) &&
           (d > 0 ||
            TOPK_COMPLAIN_OF(fault, it->storage->name,
                             " has no coordinate like %s of the first input", first->path));
  topk_message name, difference;
  topk_message_set(&name, "%s in %s", path, it->file.path);
  const bool is_alike = topk_has_same_units(scale, &first->quantity, &difference);
  if (is_alike && d > 0 && !*coordinate->warning.text)
    compare_ends(coordinate, scale, length, name.text);
  topk_close_id(scale);
  if (!check_readable(it, fault))
    return false;
  if (!is_alike)
    return TOPK_COMPLAIN_OF(fault, name.text, " has %s as in the first input", difference.text);
  return d > 0 || (topk_dataset_append(coordinate->values, &it->file, path, -1, fault) &&
                   check_length(coordinate, dataset, 0, fault));
}

void topk_coordinates_append(topk_coordinate *coordinates, const topk_dataset *dataset) {
  holder it;
  topk_message fault;
  open_holder(&it, dataset);
  for (int d = 0; d < dataset->description.dimensions; d++)
    if (coordinates[d].values && !append(&coordinates[d], &it, dataset, d, &fault)) {
      coordinates[d].fault = fault;
      leave_out(&coordinates[d]);
    }
  close_holder(&it);
}

topk_coordinate_type topk_coordinate_type_of(const topk_coordinate *coordinate) {
  const topk_description *about = &coordinate->values->description;
  if (about->is_text)
    return TOPK_COORDINATE_TEXT;
  bool has_real = false, has_double = false, has_signed = false;
  for (int64_t i = 0; i < about->segment_count; i++) {
    const topk_encoding *encoding = &about->segments[i].encoding;
    has_real |= !topk_is_integer(encoding) || encoding->is_scaled;
    has_double |= encoding->decoded_type == TOPK_F64;
    has_signed |= encoding->kind == TOPK_KIND_SIGNED;
  }
  return has_real ? (has_double ? TOPK_COORDINATE_F64 : TOPK_COORDINATE_F32)
         : !has_signed && about->encoding.size == 8 ? TOPK_COORDINATE_UINT64
                                                    : TOPK_COORDINATE_INT64;
}

bool topk_coordinate_read(const topk_coordinate *coordinate, topk_coordinate_type type,
                          int64_t first, int64_t count, void *to, topk_message *error) {
  const topk_box box = {{first}, {count}};
  topk_reader *reader;
  if (!topk_reader_open(&reader, coordinate->values, error))
    return false;
  const bool is_read = type == TOPK_COORDINATE_TEXT ? topk_read_texts(reader, &box, to, error)
                       : type == TOPK_COORDINATE_F32
                           ? topk_read_reals(reader, &box, TOPK_F32, to, error)
                       : type == TOPK_COORDINATE_F64
                           ? topk_read_reals(reader, &box, TOPK_F64, to, error)
                           : topk_read_integers(reader, &box, topk_integer_fill(type), to, error);
  topk_reader_close(reader);
  return is_read;
}
