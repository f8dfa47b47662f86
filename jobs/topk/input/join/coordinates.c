#include "coordinates.h"

#include "base/grid.h"
#include "base/grow.h"

enum { BLOCK = 1 << 12 };

topk_coordinate_type topk_stored_coordinate_type(const topk_description *about) {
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

bool topk_coordinate_append(topk_coordinate *coordinate, topk_dataset **values, const char *file,
                            const topk_time_units *from, const topk_time_units *to,
                            topk_message *error) {
  if (!topk_grow((void *)&coordinate->pieces, coordinate->piece_count,
                 sizeof(topk_coordinate_piece)))
    return TOPK_COMPLAIN(error, "out of host memory to open %s", file);
  topk_coordinate_piece *piece = &coordinate->pieces[coordinate->piece_count++];
  *piece = (topk_coordinate_piece){file, coordinate->box.count[0],
                                   topk_dataset_description(*values)->shape[0],
                                   .is_converted = from != NULL};
  if (from) {
    piece->from = *from;
    piece->to = *to;
  }
  if (!coordinate->values) {
    coordinate->values = *values;
    *values = NULL;
  } else if (!topk_dataset_append(coordinate->values, *values, -1, error)) {
    return false;
  }
  const topk_description *about = topk_coordinate_description(coordinate);
  memcpy(coordinate->box.count, about->shape, sizeof about->shape);
  coordinate->type = topk_stored_coordinate_type(about);
  return true;
}

void topk_coordinate_close(topk_coordinate *coordinate) {
  topk_dataset_close(coordinate->values);
  free(coordinate->pieces);
  *coordinate = (topk_coordinate){0};
}

static const topk_coordinate_piece *piece_at(const topk_coordinate *coordinate, int64_t index) {
  int64_t low = 0, high = coordinate->piece_count;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    *(coordinate->pieces[middle].start <= index ? &low : &high) = middle;
  }
  return &coordinate->pieces[low];
}

/* A time that is not whole is rounded as OUTPUT will hold it, so that it is compared as that. */
static long double converted(const topk_coordinate_piece *piece, long double time) {
  time = topk_convert_time(time, &piece->from, &piece->to);
  return time == floorl(time) ? time : (double)time;
}

bool topk_read_coordinate_box(topk_reader *reader, const topk_description *about,
                              const topk_box *box, void *to, topk_message *error) {
  const topk_coordinate_type type = topk_stored_coordinate_type(about);
  return type > TOPK_COORDINATE_UINT64
             ? topk_read_reals(reader, box, TOPK_F64, to, error)
             : topk_read_integers(reader, box, topk_integer_fill(type), to, error);
}

static bool read_numbers(topk_reader *reader, const topk_coordinate *coordinate,
                         const topk_box *box, long double *to, topk_message *error) {
  union {
    int64_t integers[BLOCK];
    double reals[BLOCK];
  } block;
  const topk_description *about = topk_coordinate_description(coordinate);
  const topk_coordinate_type type = topk_stored_coordinate_type(about);
  const int64_t count = topk_product(about->dimensions, box->count);
  const int64_t step = product(box->count, 1, about->dimensions);
  if (!topk_read_coordinate_box(reader, about, box, &block, error))
    return false;
  for (int64_t at = 0; at < count; at++) {
    to[at] = type > TOPK_COORDINATE_UINT64                   ? block.reals[at]
             : block.integers[at] == topk_integer_fill(type) ? NAN
             : type == TOPK_COORDINATE_UINT64 ? (long double)(uint64_t)block.integers[at]
                                              : (long double)block.integers[at];
    const topk_coordinate_piece *piece = piece_at(coordinate, box->start[0] + at / step);
    to[at] = piece->is_converted ? converted(piece, to[at]) : to[at];
  }
  return true;
}

/* This reads either numbers or texts. The other is NULL. */
static bool read_range(const topk_coordinate *coordinate, int64_t first, int64_t count,
                       long double *numbers, char **texts, topk_message *error) {
  const box_grid elements =
      grid_of(topk_coordinate_description(coordinate)->dimensions, &coordinate->box, NULL);
  if (first == 0)
    topk_dataset_set_cache(coordinate->values, coordinate->cache_bytes);
  topk_reader *reader;
  bool ok = topk_reader_open(&reader, coordinate->values, error);
  for (int64_t done = 0, taken; ok && done < count; done += taken) {
    topk_box box;
    taken = grid_take_before(&elements, first + done, first + count, BLOCK, &box);
    ok = numbers ? read_numbers(reader, coordinate, &box, numbers + done, error)
                 : topk_read_texts(reader, &box, texts + done, error);
  }
  topk_reader_close(reader);
  if (first + count == elements.boxes)
    topk_dataset_set_cache(coordinate->values, 0);
  return ok;
}

bool topk_coordinate_read_numbers(const topk_coordinate *coordinate, int64_t first, int64_t count,
                                  long double *to, topk_message *error) {
  return read_range(coordinate, first, count, to, NULL, error);
}

bool topk_coordinate_read(const topk_coordinate *coordinate, topk_coordinate_type type,
                          int64_t first, int64_t count, void *to, topk_message *error) {
  if (type == TOPK_COORDINATE_TEXT)
    return read_range(coordinate, first, count, NULL, to, error);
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
