#include "results.h"

#include <hdf5.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "check.h"

static bool is_close(double a, double b, double tolerance) {
  return a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= tolerance * fabs(a);
}

/* Returns how many there are, or -1 if there is no such dataset. */
static int64_t read_values(hid_t file, const char *name, double **values) {
  *values = NULL;
  if (H5Lexists(file, name, H5P_DEFAULT) <= 0)
    return -1;
  const hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
  const hid_t space = H5Dget_space(dataset);
  const int64_t count = H5Sget_simple_extent_npoints(space);
  CHECK(count > 0, "%s is empty", name);
  *values = malloc((size_t)count * sizeof **values);
  CHECK(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, *values) >= 0,
        "cannot read %s", name);
  H5Sclose(space);
  H5Dclose(dataset);
  return count;
}

/* NaN if there is no such attribute. */
static double read_number(hid_t file, const char *name) {
  double number = NAN;
  if (H5Aexists(file, name) > 0) {
    const hid_t attribute = H5Aopen(file, name, H5P_DEFAULT);
    CHECK(H5Aread(attribute, H5T_NATIVE_DOUBLE, &number) >= 0, "cannot read %s", name);
    H5Aclose(attribute);
  }
  return number;
}

static const char *first_difference(hid_t expected, hid_t file) {
  /* clang-format off */
  static const struct { const char *name; double tolerance; }
  datasets[] = {{"indices", 0}, {"values", 0}, {"argmax", 0}, {"target_rank", 0},
                {"row", 0}, {"at_column", 0},
                {"probabilities", 4e-5}, {"log_probabilities", 4e-5}, {"logsumexp", 4e-5},
                {"entropy", 2e-4}, {"target_log_probability", 4e-5}},
  numbers[] = {{"k", 0}, {"nonfinite_rows", 0}, {"target_count", 0}, {"top1_accuracy", 0},
               {"topk_accuracy", 0}, {"nll_sum", 1e-5}, {"mean_nll", 1e-5}, {"perplexity", 1e-4}};
  /* clang-format on */
  for (int i = 0; i < COUNT_OF(datasets); i++) {
    double *a;
    double *b;
    const int64_t count = read_values(expected, datasets[i].name, &a);
    const double tolerance = datasets[i].tolerance;
    /* Only probabilities are bounded relative to their own size. */
    const double slack = strcmp(datasets[i].name, "probabilities") == 0 ? 0 : tolerance;
    bool agree = read_values(file, datasets[i].name, &b) == count;
    for (int64_t at = 0; agree && at < count; at++)
      agree = is_close(a[at], b[at], tolerance) || fabs(a[at] - b[at]) <= slack;
    free(a);
    free(b);
    if (!agree)
      return datasets[i].name;
  }
  for (int i = 0; i < COUNT_OF(numbers); i++)
    if (!is_close(read_number(expected, numbers[i].name), read_number(file, numbers[i].name),
                  numbers[i].tolerance))
      return numbers[i].name;
  return NULL;
}

const char *difference_between(const char *expected_path, const char *path) {
  const hid_t expected = H5Fopen(expected_path, H5F_ACC_RDONLY, H5P_DEFAULT);
  CHECK(expected >= 0 && H5Lexists(expected, "indices", H5P_DEFAULT) > 0, "%s has no indices",
        expected_path);
  const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
  const char *difference = file < 0 ? "the whole file" : first_difference(expected, file);
  if (file >= 0)
    H5Fclose(file);
  H5Fclose(expected);
  return difference;
}

int64_t resumed_rows_of(const char *path) {
  const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
  const double rows = read_number(file, "resumed_rows");
  CHECK(rows >= 0, "%s has no resumed_rows", path);
  H5Fclose(file);
  return (int64_t)rows;
}
