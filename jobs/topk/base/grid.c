#include "grid.h"

topk_box box_intersection(int dimensions, const topk_box *a, const topk_box *b) {
  topk_box both = {0};
  for (int d = 0; d < dimensions; d++) {
    both.start[d] = topk_max(a->start[d], b->start[d]);
    const int64_t end = topk_min(a->start[d] + a->count[d], b->start[d] + b->count[d]);
    both.count[d] = topk_max(end - both.start[d], 0);
  }
  return both;
}

int64_t box_offset(int dimensions, const topk_box *box, const int64_t *point) {
  int64_t offset = 0;
  for (int d = 0; d < dimensions; d++)
    offset = offset * box->count[d] + point[d] - box->start[d];
  return offset;
}

void shape_limit(int dimensions, int64_t *sides, int64_t most) {
  for (int d = dimensions - 1; d >= 0; d--) {
    sides[d] = topk_max(topk_min(sides[d], most), 1);
    most /= sides[d];
  }
}

box_runs box_runs_of(int dimensions, const topk_box *whole, const topk_box *part) {
  int cut = dimensions > 0 ? dimensions - 1 : 0;
  while (cut > 0 && part->count[cut] == whole->count[cut])
    cut--;
  box_runs runs = {
      dimensions, whole, part, product(part->count, 0, cut), product(part->count, cut, dimensions),
      1};
  for (int d = cut - 1; d >= 0 && runs.evenly_spaced == 1; d--)
    runs.evenly_spaced = part->count[d];
  return runs;
}

int64_t box_run_offset(const box_runs *runs, int64_t run) {
  int64_t point[TOPK_MAX_DIMENSIONS];
  topk_point_in(runs->dimensions, runs->part, run * runs->length, point);
  return box_offset(runs->dimensions, runs->whole, point);
}

box_grid grid_of(int dimensions, const topk_box *region, const int64_t *sides) {
  box_grid grid = {.dimensions = dimensions, .region = *region};
  for (int d = 0; d < dimensions; d++) {
    const int64_t side = sides ? topk_max(sides[d], 1) : 1;
    const int64_t start = region->start[d];
    grid.sides[d] = side;
    grid.counts[d] =
        region->count[d] ? topk_ceil_div(start + region->count[d], side) - start / side : 0;
  }
  grid.boxes = product(grid.counts, 0, dimensions);
  return grid;
}

int64_t grid_box_size(const box_grid *grid, int first, int end) {
  int64_t size = 1;
  for (int d = first; d < end; d++)
    size *= topk_max(topk_min(grid->sides[d], grid->region.count[d]), 1);
  return size;
}

int64_t grid_box_at(const box_grid *grid, const int64_t *point) {
  int64_t number = 0;
  for (int d = 0; d < grid->dimensions; d++)
    number = number * grid->counts[d] + point[d] / grid->sides[d] -
             grid->region.start[d] / grid->sides[d];
  return number;
}

static int64_t take(const box_grid *grid, int64_t first, int64_t most, bool evens, topk_box *box) {
  topk_box joined = {0};
  int64_t taken = 1;
  bool is_whole = true; /* in every later dimension */
  for (int d = grid->dimensions - 1; d >= 0; d--) {
    const int64_t at = first % grid->counts[d];
    const int64_t left = grid->counts[d] - at;
    int64_t count = is_whole ? topk_min(left, most / taken) : 1;
    if (evens)
      count = topk_ceil_div(left, topk_ceil_div(left, count));
    is_whole &= count == grid->counts[d];
    taken *= count;
    first /= grid->counts[d];
    joined.start[d] = (grid->region.start[d] / grid->sides[d] + at) * grid->sides[d];
    joined.count[d] = count * grid->sides[d];
  }
  *box = box_intersection(grid->dimensions, &joined, &grid->region);
  return taken;
}

int64_t grid_take(const box_grid *grid, int64_t first, int64_t most, topk_box *box) {
  return take(grid, first, most, true, box);
}

int64_t grid_take_before(const box_grid *grid, int64_t first, int64_t end, int64_t most,
                         topk_box *box) {
  return take(grid, first, topk_min(most, end - first), false, box);
}
