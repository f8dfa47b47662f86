#include "coordinates.h"

#include <stdio.h>

#include "base/grow.h"
#include "input/dataset.h"
#include "input/elements/elements.h"
#include "input/elements/scales.h"

enum { BLOCK = 1 << 12 };

/* The scale lies beside its dataset, even behind an external link. */
static void find_scale(topk_scale *scale, const topk_storage *storage, int dimension) {
  hobj_ref_t scales[TOPK_MAX_DIMENSIONS];
  topk_read_scales(storage->id, scales);
  scale->file.id = H5Iget_file_id(storage->id);
  snprintf(scale->file.path, sizeof scale->file.path, "%s", storage->data_path);
  const hid_t id = topk_open_scale(scale->file.id, scales[dimension], scale->path);
  const hid_t space = id < 0 ? id : H5Dget_space(id);
  if (id >= 0 && (H5Sget_simple_extent_ndims(space) == 1 || topk_character_count(id)) &&
      !topk_is_bare_dimension(id))
    topk_read_quantity(id, &scale->quantity);
  else
    scale->path[0] = '\0';
  topk_close_id(space);
  topk_close_id(id);
}

bool topk_scale_open(topk_scale *scale, const topk_dataset *dataset, int dimension,
                     topk_message *error) {
  topk_storage *storage = dataset->latest;
  *scale = (topk_scale){.input = storage->file_path,
                        .length = dataset->description.shape[dimension] -
                                  (dimension == 0 ? dataset->latest_start : 0)};
  topk_hdf5_lock();
  topk_hdf5_take_unreadable();
  bool ok = topk_storage_reopen(storage, error);
  if (ok)
    find_scale(scale, storage, dimension);
  /* A scale or an attribute that could not be read must not pass for one that is absent. */
  const topk_message cause = topk_hdf5_take_unreadable();
  if (ok && *cause.text) {
    topk_message_set(error, "%s", storage->data_path);
    topk_add_metadata_cause(error, &cause);
    ok = false;
  }
  topk_hdf5_unlock();
  return ok;
}

void topk_scale_close(const topk_scale *scale) {
  topk_hdf5_lock();
  topk_close_id(scale->file.id);
  topk_hdf5_unlock();
}

/* This returns the type that holds the values as they are stored. */
static topk_coordinate_type stored_type(const topk_description *about) {
  if (about->is_text)
    return TOPK_COORDINATE_TEXT;
  bool has_real = false, has_signed = false;
  for (int64_t i = 0; i < about->segment_count; i++) {
    const topk_encoding *encoding = &about->segments[i].encoding;
    has_real |= !topk_is_integer(encoding) || encoding->is_scaled;
    has_signed |= encoding->kind == TOPK_KIND_SIGNED;
  }
  return has_real ? (about->type == TOPK_F64 ? TOPK_COORDINATE_F64 : TOPK_COORDINATE_F32)
         : !has_signed && about->stored_size == 8 ? TOPK_COORDINATE_UINT64
                                                  : TOPK_COORDINATE_INT64;
}

bool topk_coordinate_append(topk_coordinate *coordinate, const topk_scale *scale,
                            const topk_time_units *from, const topk_time_units *to,
                            topk_message *error) {
  const topk_request request = {.path = scale->path, .role = TOPK_ROLE_COORDINATE};
  const int64_t start = coordinate->values ? topk_coordinate_description(coordinate)->shape[0] : 0;
  if (!(coordinate->values
            ? topk_dataset_append(coordinate->values, &scale->file, scale->path, -1, error)
            : topk_dataset_open(&coordinate->values, &scale->file, &request, error)))
    return false;
  const topk_description *about = topk_coordinate_description(coordinate);
  const char *name = coordinate->values->latest->name;
  if (about->dimensions != 1 || about->shape[0] - start != scale->length)
    return TOPK_COMPLAIN_OF(error, name, " is not as long as its dimension");
  if (!topk_grow((void *)&coordinate->pieces, coordinate->piece_count, sizeof(topk_piece)))
    return TOPK_COMPLAIN(error, "out of host memory to open %s", name);
  topk_piece *piece = &coordinate->pieces[coordinate->piece_count++];
  *piece = (topk_piece){scale->input, start, scale->length, .is_converted = from != NULL};
  if (from) {
    piece->from = *from;
    piece->to = *to;
  }
  coordinate->type = stored_type(about);
  return true;
}

void topk_coordinate_close(topk_coordinate *coordinate) {
  topk_dataset_close(coordinate->values);
  free(coordinate->pieces);
  *coordinate = (topk_coordinate){0};
}

static const topk_piece *piece_at(const topk_coordinate *coordinate, int64_t index) {
  int64_t low = 0, high = coordinate->piece_count;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    *(coordinate->pieces[middle].start <= index ? &low : &high) = middle;
  }
  return &coordinate->pieces[low];
}

/* A time that is not whole is rounded as OUTPUT will hold it, so that it is compared as that. */
static long double converted(const topk_piece *piece, long double time) {
  time = topk_convert_time(time, &piece->from, &piece->to);
  return time == floorl(time) ? time : (double)time;
}

static bool read_block(topk_reader *reader, const topk_coordinate *coordinate, const topk_box *box,
                       long double *to, topk_message *error) {
  union {
    int64_t integers[BLOCK];
    double reals[BLOCK];
  } block;
  const topk_coordinate_type type = stored_type(topk_coordinate_description(coordinate));
  const int64_t fill = topk_integer_fill(type);
  const bool is_real = type > TOPK_COORDINATE_UINT64;
  if (!(is_real ? topk_read_reals(reader, box, TOPK_F64, block.reals, error)
                : topk_read_integers(reader, box, fill, block.integers, error)))
    return false;
  for (int64_t at = 0; at < box->count[0]; at++) {
    to[at] = is_real                          ? block.reals[at]
             : block.integers[at] == fill     ? NAN
             : type == TOPK_COORDINATE_UINT64 ? (long double)(uint64_t)block.integers[at]
                                              : (long double)block.integers[at];
    const topk_piece *piece = piece_at(coordinate, box->start[0] + at);
    to[at] = piece->is_converted ? converted(piece, to[at]) : to[at];
  }
  return true;
}

bool topk_coordinate_read_numbers(const topk_coordinate *coordinate, int64_t first, int64_t count,
                                  long double *to, topk_message *error) {
  topk_reader *reader;
  bool ok = topk_reader_open(&reader, coordinate->values, error);
  for (int64_t done = 0; ok && done < count; done += BLOCK)
    ok = read_block(reader, coordinate,
                    &(topk_box){{first + done}, {topk_min(count - done, BLOCK)}}, to + done, error);
  topk_reader_close(reader);
  return ok;
}

bool topk_coordinate_read(const topk_coordinate *coordinate, topk_coordinate_type type,
                          int64_t first, int64_t count, void *to, topk_message *error) {
  if (type == TOPK_COORDINATE_TEXT) {
    topk_reader *reader;
    const bool ok = topk_reader_open(&reader, coordinate->values, error) &&
                    topk_read_texts(reader, &(topk_box){{first}, {count}}, to, error);
    topk_reader_close(reader);
    return ok;
  }
  long double numbers[BLOCK] = {0};
  for (int64_t done = 0; done < count; done += BLOCK) {
    const int64_t length = topk_min(count - done, BLOCK);
    if (!topk_coordinate_read_numbers(coordinate, first + done, length, numbers, error))
      return false;
    for (int64_t at = 0; at < length; at++)
      topk_store_coordinate(type, to, done + at, numbers[at]);
  }
  return true;
}
