#include "result_layout.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

static bool is_axis(const topk_result_layout *layout, int dimension) {
  return dimension >= layout->first_axis && dimension < layout->end_axis;
}

/* A label is legal if netCDF takes it as the end of a name, and it cannot be a name made up
 * here. */
static bool is_legal(const char *label) {
  for (const char *letter = label; *letter; letter++)
    if (iscntrl((unsigned char)*letter) || *letter == '/' || (*letter == ' ' && !letter[1]))
      return false;
  return *label && strncmp(label, "dim_", 4) != 0;
}

static topk_name at_name_of(const char *label) {
  topk_name name = {"at_"};
  topk_copy_as_utf8(name.text + 3, sizeof name.text - 3, label);
  return name;
}

topk_name topk_field_name(const topk_result_layout *layout, int field) {
  topk_name name;
  if (field < TOPK_FIRST_AT) {
    snprintf(name.text, sizeof name.text, "%s", topk_output_name(field));
    return name;
  }
  const int dimension = field - TOPK_FIRST_AT;
  name = at_name_of(layout->dimensions[dimension].label);
  bool is_usable = is_legal(name.text + 3);
  for (int d = layout->first_axis; d < dimension; d++)
    is_usable &= strcmp(name.text, at_name_of(layout->dimensions[d].label).text) != 0;
  if (!is_usable)
    snprintf(name.text, sizeof name.text, "at_dim_%d", dimension);
  return name;
}

/* A scale is a dataset at the root, so its name must be free there. */
static bool keeps_label(const topk_result_layout *layout, int dimension) {
  const char *label = layout->dimensions[dimension].label;
  bool keeps = is_legal(label) && !ispunct((unsigned char)*label) && *label != ' ' &&
               strcmp(label, "k") != 0;
  for (int field = 0; field < TOPK_FIELD_COUNT; field++)
    if (layout->element_sizes[field])
      keeps &= strcmp(label, topk_field_name(layout, field).text) != 0;
  for (int d = 0; d < dimension; d++)
    keeps &= is_axis(layout, d) || strcmp(label, layout->dimensions[d].label) != 0;
  return keeps;
}

topk_name topk_dimension_name(const topk_result_layout *layout, int dimension) {
  topk_name name = {"k"};
  if (is_axis(layout, dimension))
    return name;
  if (keeps_label(layout, dimension))
    snprintf(name.text, sizeof name.text, "%s", layout->dimensions[dimension].label);
  else
    snprintf(name.text, sizeof name.text, "dim_%d", dimension);
  return name;
}

bool topk_field_is_integer(const topk_result_layout *layout, int field) {
  return field < TOPK_FIRST_AT
             ? topk_output_is_integer(field)
             : layout->dimensions[field - TOPK_FIRST_AT].type <= TOPK_COORDINATE_UINT64;
}

bool topk_field_is_unsigned(const topk_result_layout *layout, int field) {
  return field >= TOPK_FIRST_AT &&
         layout->dimensions[field - TOPK_FIRST_AT].type == TOPK_COORDINATE_UINT64;
}

int topk_dimensions_of(const topk_result_layout *layout, int field, int *kept) {
  int dimensions = 0;
  for (int d = 0; d < layout->dimension_count; d++)
    if (!is_axis(layout, d) || (d == layout->first_axis && topk_field_is_list(field)))
      kept[dimensions++] = d;
  return dimensions;
}
