/* Particles and grids for the benchmarks. Every pointer is host memory. */
#ifndef TOPK_BENCH_LAYOUTS_H
#define TOPK_BENCH_LAYOUTS_H

#include "check.h"
#include "common/element.h"

static inline int64_t particle_bytes(const topk_input *dense) {
  return dense->columns * (topk_type_size(dense->type) + 8);
}

/* Copies the row to such memory in another order, followed by each value's former column. */
static inline topk_input shuffle_particles(const topk_input *dense, char *memory) {
  const int64_t prime = 2654435761, size = topk_type_size(dense->type);
  int64_t *ids = (int64_t *)(memory + dense->columns * size);
  for (int64_t i = 0; i < dense->columns; i++) {
    ids[i] = i * prime % dense->columns;
    memcpy(memory + i * size, (const char *)dense->data + ids[i] * size, (size_t)size);
  }
  return (topk_input){memory, dense->type, 1, dense->columns, .column_ids = ids};
}

static inline int64_t side_of_cube(const topk_input *dense) {
  const int64_t side = llround(cbrt((double)dense->columns));
  CHECK(dense->rows == 1 && side * side * side == dense->columns, "the row is no cube");
  return side;
}

/* The row as a cube within one layer of ghost cells. Its data is left for the caller. */
static inline topk_input cube_of(const topk_input *dense, topk_block *block) {
  const int64_t side = side_of_cube(dense), line = side + 2;
  *block = (topk_block){3, {side, side, side}, .strides = {line * line, line, 1}};
  return (topk_input){.type = dense->type, .rows = 1, .block = block};
}

static inline int64_t surrounded_bytes(const topk_input *dense) {
  const int64_t line = side_of_cube(dense) + 2;
  return line * line * line * topk_type_size(dense->type);
}

/* Copies the row to such memory, with NaN in the ghost cells, and returns its first cell. */
static inline const char *surround_cube(const topk_input *dense, char *memory) {
  const int64_t side = side_of_cube(dense), line = side + 2, size = topk_type_size(dense->type);
  char *first = memory + (line * line + line + 1) * size;
  memset(memory, 0xff, (size_t)surrounded_bytes(dense));
  for (int64_t i = 0; i < side * side; i++)
    memcpy(first + (i / side * line + i % side) * line * size,
           (const char *)dense->data + i * side * size, (size_t)(side * size));
  return first;
}

#endif
