#include "show.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "parcel.h"
#include "say.h"

static int width_of(int field) {
  return (int)topk_max((int64_t)strlen(topk_output_name(field)), 12);
}

static bool print_element(const job_problem *problem, int file, int field, int64_t offset) {
  const int64_t size = parcel_element_size(problem, field);
  union {
    int64_t wide;
    int32_t narrow;
    uint16_t half;
    float single;
    double real;
  } element;
  if (pread(file, &element, (size_t)size, offset) != size)
    return false;
  if (topk_output_is_integer(field))
    printf("  %*" PRId64, width_of(field),
           size == 8   ? element.wide
           : size == 4 ? element.narrow
                       : element.half);
  else
    printf("  %*.6g", width_of(field),
           size == 8   ? element.real
           : size == 4 ? element.single
                       : topk_widen_f16(element.half));
  return true;
}

/* The row's coordinates in the input, without the axis. */
static topk_message name_row(const job_problem *problem, int64_t selection) {
  const topk_box rows = problem_with_length(problem, &problem->region, 1);
  int64_t point[TOPK_MAX_RANK];
  box_point(problem->rank, &rows, selection, point);
  const int after = problem->rank - problem->end_axis;
  memmove(point + problem->first_axis, point + problem->end_axis, (size_t)after * sizeof *point);
  const int rank = problem->first_axis + after;
  return rank ? describe_point(rank, point) : (topk_message){"0"};
}

static bool print_row(const job_problem *problem, const topk_result_facts *facts, int file,
                      int64_t selection, int name_width) {
  const int64_t inner = problem_sides(problem, &problem->region).inner;
  const topk_place place =
      topk_place_of(&problem->query, selection / inner, selection % inner, inner);
  for (int64_t entry = 0; entry < problem->query.k; entry++) {
    printf("%-*s", name_width, entry ? "" : name_row(problem, selection).text);
    for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
      const int64_t size = parcel_element_size(problem, field);
      const bool is_list = topk_output_is_list(field);
      const int64_t at = is_list ? place.list + entry * place.stride : selection;
      if (size && (is_list || entry == 0) &&
          !print_element(problem, file, field, facts->offsets[field] + at * size))
        return false;
    }
    putchar('\n');
  }
  return true;
}

void show_rows(const job_problem *problem, const topk_result_facts *facts) {
  const int64_t count = topk_min(problem->options->shown_rows, problem->selections);
  if (count == 0)
    return;
  const int name_width = (int)strlen(name_row(problem, problem->selections - 1).text) + 2;
  printf("%-*s", name_width, "row");
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (parcel_element_size(problem, field))
      printf("  %*s", width_of(field), topk_output_name(field));
  putchar('\n');
  const int file = open(problem->options->output, O_RDONLY | O_CLOEXEC);
  bool ok = file >= 0;
  for (int64_t selection = 0; ok && selection < count && !ferror(stdout); selection++)
    ok = print_row(problem, facts, file, selection, name_width);
  if (!ok)
    say_warning("cannot read %s back for --show", problem->options->output);
  if (file >= 0)
    close(file);
}
