#include <math.h>
#include <string.h>

#include "files.h"

enum { MOST_ELEMENTS = 16, NAME_SIZE = 64 };

/* Gives the number of elements. */
static int compare_forms(const char *name, const hid_t types[2], const hid_t spaces[2]) {
  CHECK(H5Tequal(types[0], types[1]) > 0, "the type of %s", name);
  CHECK(H5Tget_class(types[0]) != H5T_STRING || H5Tget_cset(types[0]) == H5Tget_cset(types[1]),
        "the character set of %s", name);
  CHECK(H5Sextent_equal(spaces[0], spaces[1]) > 0, "the shape of %s", name);
  const hssize_t count = H5Sget_simple_extent_npoints(spaces[0]);
  CHECK(count <= MOST_ELEMENTS, "%s is too long for this test", name);
  return (int)count;
}

static void compare_numbers(const char *name, int count, const double *older, const double *newer) {
  for (int i = 0; i < count; i++)
    CHECK(fabs(newer[i] - older[i]) <= 2e-5 * fmax(1, fabs(older[i])), "%s[%d] is %.9g, not %.9g",
          name, i, newer[i], older[i]);
}

/* Element i of text, or the name of the i-th dimension's scale. The caller frees it. */
static char *read_text(hid_t attribute, int i) {
  const hid_t type = H5Aget_type(attribute);
  union {
    char fixed[2 * NAME_SIZE];
    char *variable[MOST_ELEMENTS];
    hvl_t scales[MOST_ELEMENTS];
  } data;
  CHECK(H5Tget_size(type) <= sizeof data, "the text is too long for this test");
  SURE(H5Aread(attribute, type, &data));
  char scale[NAME_SIZE];
  const bool is_list = H5Tget_class(type) == H5T_VLEN;
  if (is_list)
    SURE(H5Rget_name(attribute, H5R_OBJECT, data.scales[i].p, scale, sizeof scale));
  return strdup(is_list ? scale : H5Tis_variable_str(type) ? data.variable[i] : data.fixed);
}

static herr_t compare_attribute(hid_t older, const char *name, const H5A_info_t *about,
                                void *newer) {
  (void)about;
  CHECK(H5Aexists(*(hid_t *)newer, name) > 0, "there is no attribute %s", name);
  const hid_t was = H5Aopen(older, name, H5P_DEFAULT),
              is = H5Aopen(*(hid_t *)newer, name, H5P_DEFAULT);
  const hid_t types[] = {H5Aget_type(was), H5Aget_type(is)};
  const int count = compare_forms(name, types, (hid_t[]){H5Aget_space(was), H5Aget_space(is)});
  const H5T_class_t class = H5Tget_class(types[0]);
  if (class == H5T_INTEGER || class == H5T_FLOAT) {
    double numbers[2][MOST_ELEMENTS];
    SURE(H5Aread(was, H5T_NATIVE_DOUBLE, numbers[0]));
    SURE(H5Aread(is, H5T_NATIVE_DOUBLE, numbers[1]));
    compare_numbers(name, count, numbers[0], numbers[1]);
  } else if (class != H5T_COMPOUND && strcmp(name, "command") != 0 &&
             strcmp(name, "version") != 0) {
    for (int i = 0; i < count; i++) {
      char *texts[] = {read_text(was, i), read_text(is, i)};
      CHECK(strcmp(texts[0], texts[1]) == 0, "%s is\n%s\nand not\n%s", name, texts[1], texts[0]);
      free(texts[0]);
      free(texts[1]);
    }
  }
  return 0;
}

static void compare_attributes(hid_t older, hid_t newer) {
  SURE(H5Aiterate2(older, H5_INDEX_NAME, H5_ITER_INC, NULL, compare_attribute, &newer));
}

static herr_t compare_dataset(hid_t older, const char *name, const H5L_info_t *about, void *newer) {
  (void)about;
  const hid_t was = H5Dopen2(older, name, H5P_DEFAULT),
              is = H5Dopen2(*(hid_t *)newer, name, H5P_DEFAULT);
  CHECK(is >= 0, "there is no dataset %s", name);
  const int count = compare_forms(name, (hid_t[]){H5Dget_type(was), H5Dget_type(is)},
                                  (hid_t[]){H5Dget_space(was), H5Dget_space(is)});
  double numbers[2][MOST_ELEMENTS] = {0};
  SURE(H5Dread(was, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers[0]));
  SURE(H5Dread(is, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers[1]));
  compare_numbers(name, count, numbers[0], numbers[1]);
  compare_attributes(was, is);
  return 0;
}

void compare_outputs(const char *older, const char *newer) {
  const hid_t was = H5Gopen2(H5Fopen(older, H5F_ACC_RDONLY, H5P_DEFAULT), "/", H5P_DEFAULT);
  hid_t is = H5Gopen2(H5Fopen(newer, H5F_ACC_RDONLY, H5P_DEFAULT), "/", H5P_DEFAULT);
  compare_attributes(was, is);
  SURE(H5Literate(was, H5_INDEX_NAME, H5_ITER_INC, NULL, compare_dataset, &is));
}
