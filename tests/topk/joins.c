/* Which inputs are one field, through whole jobs. One rank. */
#include "harness.h"

#define BOTH " a.nc " INPUT " " OUTPUT
#define BY_POSITION "--join-by-position"
#define DAYS_SINCE "days since 2000-01-01"

/* A file of tas(time, lat), with two of each. Zeros leave the usual. */
typedef struct month {
  double times[2];
  hid_t time_type;
  const char *time_units; /* It is empty for none. */
  const char *calendar;
  double lats[2];
  hid_t lat_type;
  const char *lat_units;
  const char *stations; /* They stand in for the latitudes, with three letters each. */
  const char *units;
  const char *lat_name;
  bool is_transposed;
  bool is_bare; /* It has no scales. */
} month;

static hid_t put_scale(hid_t file, const char *path, hid_t type, const double *values,
                       const char *units) {
  const hid_t scale = as_scale(PUT(file, path, type ? type : H5T_NATIVE_DOUBLE, SHAPE(2)));
  SURE(H5Dwrite(scale, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
  if (*units)
    put_text(scale, "units", units);
  return scale;
}

static void store_month(const char *name, month it) {
  const hid_t file = new_file(name), text = H5Tcopy(H5T_C_S1);
  const hid_t time =
      put_scale(file, "time", it.time_type, it.times, it.time_units ? it.time_units : DAYS_SINCE);
  if (it.calendar)
    put_text(time, "calendar", it.calendar);
  const char *lat = it.lat_name ? it.lat_name : "/lat";
  SURE(H5Tset_size(text, 3));
  SURE(H5Tset_strpad(text, H5T_STR_NULLPAD));
  if (it.stations)
    as_scale(PUT(file, lat, text, SHAPE(2), .data = it.stations));
  else
    put_scale(file, lat, it.lat_type, it.lats[1] != 0 ? it.lats : (double[]){0, 10.1},
              it.lat_units ? it.lat_units : "degrees_north");
  const hid_t tas = PUT(file, SHAPE(2, 2), .data = ramp() + (strcmp(name, INPUT) ? 0 : 4));
  if (!it.is_bare) {
    ATTACH(tas, it.is_transposed ? lat : "/time", it.is_transposed ? "/time" : lat);
    put_text(tas, "units", it.units ? it.units : "K");
  }
  SURE(H5Fclose(file));
}

#define FIRST(...) store_month("a.nc", (month){.times = __VA_ARGS__})
#define LATER(...) store_month(INPUT, (month){.times = __VA_ARGS__})

static void expect_conflict(const job_ranks *ranks, const char *words) {
  for (int axis = 0; axis < 2; axis++) {
    const char *line = axis ? "--force --axis 1" BOTH : "--force --axis 0" BOTH;
    expect_status(ranks, line, EXIT_REFUSED, "a.nc and " INPUT " are not one field|" BY_POSITION);
    expect_status(ranks, line, EXIT_REFUSED, words);
  }
  expect_printed_by(ranks, "--force --axis 0 -k 1 --outputs values " BY_POSITION BOTH, "");
  expect_reals("values", "f32", "6 7");
}

static void expect_times(const job_ranks *ranks, const char *type, const char *times) {
  expect_printed_by(ranks, "--force --axis 1" BOTH, NULL);
  expect_reals("time", type, times);
}

static void test_later_dimensions(const job_ranks *ranks) {
  FIRST({0, 1});
  LATER({2, 3}, .lats = {1e-15, 10.1}, .lat_type = H5T_NATIVE_FLOAT, .lat_units = "degree_N",
        .units = "kelvin ");
  expect_times(ranks, "f64", "0 1 2 3");
  LATER({2, 3}, .lats = {0, 10.10001});
  expect_conflict(ranks, "/lat[1] is 10.1 in one and 10.10001 in the other");
  expect_refusal(OUTPUT, ASK(.path = "lat"), "dimension with no variable");
  expect_status(ranks, "--force --outputs coordinates " BY_POSITION BOTH, EXIT_REFUSED,
                "/lat[1]|leave coordinates out");
  expect_status(ranks, "--force --axis 0 --outputs coordinates " BY_POSITION BOTH, 0, "");
  LATER({2, 3}, .lat_units = "km");
  expect_conflict(ranks, "/lat has the units 'degrees_north' in one and 'km'");
  LATER({2, 3}, .lat_name = "/y");
  expect_conflict(ranks, "dimension 1 has the name 'lat' in one and 'y'");
  LATER({2, 3}, .is_transposed = true);
  expect_conflict(ranks, "'time' in one and 'lat'");
  LATER({2, 3}, .units = "degC");
  expect_conflict(ranks, "units 'K' in one and 'degC'");
  expect_attribute("values", TOPK_UNITS, "");
  FIRST({0, 1}, .stations = "OSLTRD");
  LATER({2, 3}, .stations = "TRDOSL");
  expect_conflict(ranks, "'OSL' in one and 'TRD'");
  FIRST({0, 1}, .lats = {1, 1e9}, .lat_type = H5T_NATIVE_INT);
  LATER({2, 3}, .lats = {1, 1e9 + 1}, .lat_type = H5T_NATIVE_INT);
  expect_conflict(ranks, "1000000001");
}

static void test_first_dimension(const job_ranks *ranks) {
  FIRST({0, 2});
  LATER({1, 3});
  expect_times(ranks, "f64", "0 2 1 3");
  LATER({24, 48}, .time_units = "hours since 2000-01-02");
  expect_conflict(ranks, "both have 2 in /time");
  FIRST({0, 1}, .is_transposed = true, .stations = "OSLTRD");
  LATER({2, 3}, .is_transposed = true, .stations = "OSLTRD");
  expect_conflict(ranks, "/time[0] is 0 in one and 2");
  LATER({0, 1}, .is_transposed = true, .stations = "BGOOSL");
  expect_conflict(ranks, "both have 'OSL' in /lat");
  FIRST({0, 1}, .time_units = "");
  LATER({1, 2}, .time_units = "");
  expect_printed_by(ranks, "--force" BOTH, NULL);
  expect_refusal(OUTPUT, ASK(.path = "time"), "dimension with no variable");
}

static void test_times(const job_ranks *ranks) {
  FIRST({0, 1}, H5T_NATIVE_INT, .calendar = "standard");
  LATER({0, 24}, H5T_NATIVE_INT, "hours since 2001-03-01", "proleptic_gregorian");
  expect_times(ranks, "int64", "0 1 425 426");
  LATER({0, 12}, H5T_NATIVE_INT, "hours since 2001-03-01");
  expect_times(ranks, "f64", "0 1 425 425.5");
  LATER({0, 1}, .time_units = "days since 1500-01-01", .calendar = "proleptic_gregorian");
  expect_conflict(ranks, "before 1582");
  LATER({2, 3}, .calendar = "noleap");
  expect_conflict(ranks, "calendar 'standard' in one and 'noleap'");
  LATER({0, 1}, .time_units = "months since 2001-01-01");
  expect_conflict(ranks, "'months since 2001-01-01'");
  FIRST({0, 1});
  LATER({2, 3}, .calendar = "noleap");
  expect_printed_by(ranks, "--force" BOTH, "left out|only one of|calendar");
}

/* Two inputs are compared although the first declares nothing. */
static void test_undeclared(const job_ranks *ranks) {
  store_month("bare.nc", (month){.is_bare = true});
  FIRST({0, 1});
  LATER({2, 3});
  expect_printed_by(ranks, "--force bare.nc" BOTH, "left out|not every input");
  const month others[] = {
      {.times = {1, 2}}, {.times = {2, 3}, .units = "degC"}, {.times = {2, 3}, .lats = {0, 5}}};
  for (int i = 0; i < COUNT_OF(others); i++) {
    store_month(INPUT, others[i]);
    expect_status(ranks, "--force bare.nc" BOTH, EXIT_REFUSED, "a.nc and " INPUT);
  }
}

static void store_shard(const char *name, int weights, int bias, float label) {
  const hid_t file = new_file(name);
  PUT(file, SHAPE(2, 2), .data = ramp());
  if (weights >= 0)
    PUT(file, "head", SHAPE(2, 2), .data = ramp() + weights);
  PUT(file, "bias", SHAPE(2), .data = ramp() + bias);
  PUT(file, "labels", SHAPE(2), .data = (float[]){0, label});
  SURE(H5Fclose(file));
}

static void test_copies(const job_ranks *ranks) {
  store_shard("a.nc", 0, 0, 0);
  store_shard(INPUT, 1, 1, 1);
  expect_status(ranks, "--weights head" BOTH, EXIT_REFUSED,
                "/head in " INPUT " is not that of a.nc|--weights-file");
  expect_status(ranks, "--sum-partials --bias bias" BOTH, EXIT_REFUSED, "bias in " INPUT);
  expect_status(ranks, "--axis 0 --targets labels" BOTH, EXIT_REFUSED, "/labels|--targets-file");
  if (!has_blas)
    return;
  expect_status(ranks, "--weights head --bias bias --weights-file a.nc" BOTH, 0, "");
  for (int weights = -1; weights <= 0; weights++) {
    store_shard(INPUT, weights, 0, 1);
    expect_status(ranks, "--force --weights head --bias bias --targets labels" BOTH, 0, "");
  }
}

void test_joins(const job_ranks *ranks) {
  remove(OUTPUT);
  test_later_dimensions(ranks);
  test_first_dimension(ranks);
  test_times(ranks);
  remove(OUTPUT);
  test_undeclared(ranks);
  remove(OUTPUT);
  test_copies(ranks);
  remove(OUTPUT);
}
