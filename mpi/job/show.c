#include "show.h"

#include <stdlib.h>

#include "output/layout.h"

/* Entries read at a time. Each read may decode a compressed chunk, so they must not be few. */
enum { BLOCK = 1 << 16 };

typedef union show_element {
  int64_t integer;
  double real;
} show_element;

typedef struct show_table {
  const job_problem *problem;
  int name_width;
  show_element (*columns)[BLOCK]; /* by output */
} show_table;

static int width_of(int field) {
  return (int)topk_max((int64_t)strlen(topk_output_name(field)), 12);
}

/* The row's coordinates in the input, without the axis. */
static topk_message name_row(const job_problem *problem, int64_t selection) {
  const topk_box rows = problem_with_length(problem, &problem->region, 1);
  int64_t point[TOPK_MAX_DIMENSIONS];
  box_point(problem->dimensions, &rows, selection, point);
  const int after = problem->dimensions - problem->end_axis;
  memmove(point + problem->first_axis, point + problem->end_axis, (size_t)after * sizeof *point);
  const int dimensions = problem->first_axis + after;
  return dimensions ? describe_point(dimensions, point) : (topk_message){"0"};
}

static bool read_block(const show_table *table, const topk_box *box, topk_message *error) {
  const char *path = table->problem->options.output;
  const topk_result_layout layout = layout_of(table->problem);
  topk_message cause;
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (layout.element_sizes[field] &&
        !topk_result_read(path, &layout, field, box, table->columns[field], &cause))
      return FAIL(error,
                  "--show cannot read %s in %s: %s; give --force without --resume to write "
                  "it again",
                  topk_output_name(field), path, cause.text);
  return true;
}

/* The block's first row is `first`. Its lists have sides.columns entries, from `first_entry` on. */
static void print_block(const show_table *table, int64_t first, int64_t first_entry,
                        box_sides sides) {
  for (int64_t line = 0; line < sides.selections * sides.columns; line++) {
    const int64_t row = line / sides.columns, entry = line % sides.columns;
    const int64_t in_list =
        (row / sides.inner * sides.columns + entry) * sides.inner + row % sides.inner;
    const bool begins_row = first_entry + entry == 0;
    printf("%-*s", table->name_width, begins_row ? name_row(table->problem, first + row).text : "");
    for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
      const bool is_list = topk_output_is_list(field);
      if (!results_element_size(table->problem, field) || !(is_list || begins_row))
        continue;
      const show_element element = table->columns[field][is_list ? in_list : row];
      if (topk_output_is_integer(field))
        printf("  %*" PRId64, width_of(field), element.integer);
      else
        printf("  %*.6g", width_of(field), element.real);
    }
    putchar('\n');
  }
}

static bool print_rows(const show_table *table, int64_t count, topk_message *error) {
  const job_problem *problem = table->problem;
  const int axis = problem->first_axis;
  const int64_t length = problem->options.outputs & TOPK_WANT_LISTS ? problem->options.k : 1;
  topk_box box = problem_with_length(problem, &problem->region, 1);
  box.start[0] = 0; /* OUTPUT starts where --rows does */
  const cell_grid rows = grid_of(problem->dimensions, &box, NULL);
  for (int64_t row = 0, taken; row < count; row += taken) {
    taken = grid_take_before(&rows, row, count, topk_max(BLOCK / length, 1), &box);
    for (; box.start[axis] < length; box.start[axis] += BLOCK) {
      box.count[axis] = topk_min(length - box.start[axis], BLOCK);
      if (!read_block(table, &box, error))
        return false;
      print_block(table, row, box.start[axis], problem_sides(problem, &box));
      if (say_flush() != 0)
        return true;
    }
  }
  return true;
}

bool show_rows(const job_problem *problem, topk_message *error) {
  const int64_t count = topk_min(problem->options.shown_rows, problem->selections);
  if (count == 0)
    return true;
  const show_table table = {problem,
                            (int)strlen(name_row(problem, problem->selections - 1).text) + 2,
                            calloc(TOPK_OUTPUT_COUNT, sizeof *table.columns)};
  if (!table.columns)
    return OUT_OF_MEMORY(error);
  printf("%-*s", table.name_width, "row");
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (results_element_size(problem, field))
      printf("  %*s", width_of(field), topk_output_name(field));
  putchar('\n');
  const bool ok = print_rows(&table, count, error);
  free(table.columns);
  return ok;
}
