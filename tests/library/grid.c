#include "grid.h"

#include "array.h"

static void draw_shape(topk_block *block, int64_t cells, uint64_t *seed) {
  for (int i = 0; i < block->dimensions; i++)
    block->shape[i] = 1;
  for (int64_t factor = 2; cells > 1; factor = factor * factor > cells ? cells : factor + 1)
    for (; cells % factor == 0; cells /= factor)
      block->shape[one_in(seed, 3) ? block->dimensions - 1
                                   : random_below(seed, block->dimensions)] *= factor;
}

static void draw_strides(topk_block *block, uint64_t *seed) {
  const int64_t fastest = one_in(seed, 5) ? random_below(seed, block->dimensions) : 0;
  int64_t stride = one_in(seed, 8) ? 2 : 1;
  for (int i = 0; i < block->dimensions; i++) {
    const int64_t dimension = block->dimensions - 1 - (i + fastest) % block->dimensions;
    block->strides[dimension] = one_in(seed, 8) ? -stride : stride;
    const int64_t extent = block->shape[dimension];
    stride *= extent + (extent > 3 && !one_in(seed, 4) ? 1 + random_below(seed, 2) : 0);
  }
}

topk_block draw_block(int64_t cells, uint64_t *seed) {
  static const int dimensions[] = {1, 2, 2, 3, 3, 3, 4, 5, 6};
  topk_block block = {.dimensions = PICK(seed, dimensions)};
  draw_shape(&block, cells, seed);
  if (!one_in(seed, 6))
    draw_strides(&block, seed);
  const bool is_whole_grid = one_in(seed, 4);
  for (int i = 0; i < block.dimensions && !is_whole_grid; i++) {
    const bool is_far = i == 0 && cells < 100000 && one_in(seed, 4);
    block.start[i] = is_far ? (int64_t)1 << 30 : one_in(seed, 2) * random_below(seed, 4);
    block.global_shape[i] =
        block.start[i] + block.shape[i] + one_in(seed, 2) * random_below(seed, 4);
  }
  return block;
}

static int64_t cells_of(const topk_block *block) {
  int64_t cells = 1;
  for (int i = 0; i < block->dimensions; i++)
    cells *= block->shape[i];
  return cells;
}

/* Returns the block with its defaults filled in. */
static topk_block spelled_out(topk_block block) {
  const bool is_dense = !block.strides[0], is_whole_grid = !block.global_shape[0];
  int64_t dense = 1;
  for (int i = block.dimensions; i-- > 0; dense *= block.shape[i]) {
    block.strides[i] = is_dense ? dense : block.strides[i];
    block.global_shape[i] = is_whole_grid ? block.shape[i] : block.global_shape[i];
  }
  return block;
}

static void step_to_next_cell(const topk_block *block, int64_t *at) {
  for (int i = block->dimensions; i-- > 0 && ++at[i] == block->shape[i];)
    at[i] = 0;
}

int64_t *ids_of_block(const topk_block *given) {
  const topk_block block = spelled_out(*given);
  const int64_t cells = cells_of(&block);
  int64_t *ids = must_allocate(cells * 8);
  int64_t at[TOPK_MAX_BLOCK_DIMENSIONS] = {0};
  for (int64_t cell = 0; cell < cells; cell++, step_to_next_cell(&block, at))
    for (int i = 0; i < block.dimensions; i++)
      ids[cell] = ids[cell] * block.global_shape[i] + block.start[i] + at[i];
  return ids;
}

scattered scatter_rows(const topk_input *dense, const topk_block *given) {
  const topk_block block = spelled_out(*given);
  const int64_t size = topk_type_size(dense->type);
  int64_t before = 0, span = 1, all_strides = 0;
  for (int i = 0; i < block.dimensions; i++) {
    before -= topk_min(block.strides[i], 0) * (block.shape[i] - 1);
    all_strides |= block.strides[i];
    span += llabs(block.strides[i]) * (block.shape[i] - 1);
  }
  /* Some rows are interleaved, as the components of a field may be. */
  const bool interleaves = dense->rows == 2 && all_strides % 2 == 0;
  scattered rows = {.first = before * size, .row_stride = interleaves ? 1 : span + dense->rows % 3};
  rows.bytes = ((dense->rows - 1) * rows.row_stride + span) * size;
  rows.memory = memset(must_allocate(rows.bytes), 0xff, (size_t)rows.bytes);
  int64_t at[TOPK_MAX_BLOCK_DIMENSIONS] = {0};
  for (int64_t cell = 0; cell < dense->columns; cell++, step_to_next_cell(&block, at)) {
    int64_t offset = before;
    for (int i = 0; i < block.dimensions; i++)
      offset += at[i] * block.strides[i];
    for (int64_t row = 0; row < dense->rows; row++)
      memcpy((char *)rows.memory + (row * rows.row_stride + offset) * size,
             (const char *)dense->data + (row * dense->row_stride + cell) * size, (size_t)size);
  }
  return rows;
}

topk_input cut_block(const topk_input *whole, int dimension, int64_t begin, int64_t end,
                     topk_block *part) {
  topk_input input = *whole;
  *part = spelled_out(*whole->block);
  part->shape[dimension] = end - begin;
  part->start[dimension] += begin;
  input.block = part;
  input.data = begin == end ? NULL
                            : (const char *)whole->data +
                                  begin * part->strides[dimension] * topk_type_size(whole->type);
  return input;
}
