/* These functions read a block's cells in place, a vector at a time. Stepping from line to line is
 * scalar work, which costs little beside the vector arithmetic of the same loop. */
#ifndef TOPK_VECTOR_LINES_H
#define TOPK_VECTOR_LINES_H

#include "softmax.h"

typedef struct line_reader {
  const char *at;
  int64_t left;             /* cells of the current line */
  int64_t length;           /* of a whole line */
  const char *const *ahead; /* the starts of the lines that follow */
} line_reader;

/* This holds the lines that a reader needs for one run. */
typedef struct run_lines {
  topk_line_cursor cursor; /* at the last line found */
  const char *starts[RUN];
  keys packed[RUN]; /* the cells, if no vector can take them where they lie */
} run_lines;

INLINE line_reader read_one_line(const void *start, int64_t length) {
  return (line_reader){start, length, length, NULL};
}

/* Readies the reader for the next `count` columns, which are whole vectors and at most one run. */
INLINE void find_lines(int64_t size, const topk_span *span, int64_t column, int64_t count,
                       run_lines *lines, line_reader *reader) {
  const topk_grid_map *offsets = span->offsets;
  const char *data = span->data;
  const int64_t length = offsets->along->extent;
  if (offsets->along->stride != 1 || length < LANES) {
    topk_copy_cells(offsets, data, size, span->first_cell + column, count, lines->packed);
    *reader = read_one_line(lines->packed, count);
    return;
  }
  if (column == 0) {
    const topk_line first = topk_line_from(offsets, span->first_cell);
    *reader = (line_reader){data + first.start * size, first.length, length, NULL};
    lines->cursor = topk_cursor_at(offsets, span->first_cell);
  }
  topk_line_cursor cursor = lines->cursor;
  for (int64_t found = reader->left, i = 0; found < count; found += length)
    lines->starts[i++] = data + topk_next_line(offsets, &cursor) * size;
  lines->cursor = cursor;
  reader->ahead = lines->starts;
}

/* Loads the next cells. It reads nothing between the lines, where another thread may be writing
 * ghost cells. */
INLINE reals next_vector(topk_type type, line_reader *reader) {
  const int64_t size = topk_type_size(type), left = reader->left;
  const char *at = reader->at;
  if (__builtin_expect(left >= LANES, 1)) {
    reader->at += LANES * size;
    reader->left -= LANES;
    return load(type, at, 0);
  }
  const char *next = *reader->ahead++;
  reader->at = next + (LANES - left) * size;
  reader->left += reader->length - LANES;
  return left == 0 ? load(type, next, 0)
                   : lanes_from(LANES - left, load(type, at, left - LANES), load(type, next, 0));
}

#endif
