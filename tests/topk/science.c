/* Several inputs, coordinates and labels, through whole jobs. One rank. */
#include "harness.h"

enum { DAYS = 2, PLACES = 3 };

#define YEARS "a.nc b.nc "
#define DAYS_SINCE "days since 2000-01-01"

typedef struct year {
  const char *name;
  int number;
  const char *calendar; /* NULL for none */
  const char *place;    /* the name of that dimension; "/lat" */
} year;

/* Values rise with time, and then with the place, where the last is always missing. */
static void store_year(year it) {
  const hid_t file = new_file(it.name), text = H5Tcopy(H5T_C_S1);
  const int first = it.number * DAYS;
  const hid_t time =
      as_scale(PUT(file, "time", H5T_NATIVE_INT64, SHAPE(DAYS),
                   .data = (int64_t[]){(1LL << 60) + first, (1LL << 60) + first + 1}));
  put_text(time, "units", DAYS_SINCE);
  put_text(time, "bounds", "time_bnds");
  if (it.calendar)
    put_text(time, "calendar", it.calendar);
  const char *place = it.place ? it.place : "/lat";
  put_text(as_scale(PUT(file, place, SHAPE(PLACES), .data = (float[]){-7.5F, 0, 7.5F})), "units",
           "\260N");
  SURE(H5Tset_size(text, 3));
  as_scale(PUT(file, "member", text, SHAPE(1), .data = "r\3511"));
  const float tens = 10.0F * (float)first;
  const hid_t tas = ATTACH(PUT(file, "tas", SHAPE(DAYS, PLACES, 1),
                               .data = (float[]){tens, tens + 1, -9, tens + 10, tens + 11, -9}),
                           "/time", place, "/member");
  put_numbers(tas, "_FillValue", H5T_NATIVE_FLOAT, 1, (float[]){-9});
  put_text(tas, "units", "K");
  put_text(tas, "long_name", "Temperature");
  PUT(file, "time_bnds", SHAPE(DAYS, 2), .data = ramp());
  SURE(H5Fclose(file));
}

#define STORE_YEAR(...) store_year((year){__VA_ARGS__})

static void run_years(const job_ranks *ranks, const char *words, int status, const char *expected) {
  topk_message line, said;
  topk_message_set(&line, "--device cpu %s " YEARS INPUT " " OUTPUT, words);
  CHECK(run_job(ranks, line.text, &said) == status, "%s: %s", words, said.text);
  expect_words(said.text, expected);
}

/* Days are past 2^53, so that a detour through reals would show. -1 stands for a missing one. */
static void expect_days(const char *path, int count, const int *days) {
  input in = open_result(path);
  int64_t found[8];
  topk_message error;
  CHECK(in.count == count &&
            topk_read_integers(in.reader, &in.whole, (1LL << 60) - 1, found, &error),
        "%s", path);
  for (int i = 0; i < count; i++)
    CHECK(found[i] == (1LL << 60) + days[i], "%s has %lld at %d", path, (long long)found[i], i);
  close_input(&in);
  expect_attribute(path, TOPK_UNITS, DAYS_SINCE);
}

static void test_dates_and_places(const job_ranks *ranks) {
  run_years(ranks, "--axis time --columns 1:5 -k 2 --ragged --outputs values,count,coordinates", 0,
            "");
  expect_days("at_time", 6, (int[]){4, 4, -1, 3, 3, -1});
  expect_attribute("at_time", TOPK_CALENDAR, "gregorian");
  expect_reals("values", "f32", "40 41 nan 30 31 nan");
  expect_reals("count", "int64", "2 2 0");
  expect_reals("lat", "f32", "-7.5 0 7.5");
  expect_attribute("lat", TOPK_UNITS, "°N");
  expect_attribute("values", TOPK_UNITS, "K");
  expect_attribute("values", TOPK_LONG_NAME, "Temperature");
  input in = open_result("member");
  char *member = NULL;
  topk_message error;
  CHECK(topk_read_texts(in.reader, &in.whole, &member, &error) && strcmp(member, "ré1") == 0,
        "the member");
  free(member);
  close_input(&in);

  run_years(ranks, "--force --axis lat,member --rows 3:5 -k 3 --ragged --outputs coordinates", 0,
            "");
  expect_days("time", 2, (int[]){3, 4});
  expect_reals("at_lat", "f32", "0 -7.5 nan 0 -7.5 nan");
  expect_printed_by(
      ranks,
      "--resume --axis 1,2 --rows 3:5 -k 3 --ragged --outputs coordinates --show 1 " YEARS INPUT
      " " OUTPUT,
      "at_lat     at_member;3 |  -7.5             0;|nan           nan;");
  expect_reals("at_member", "int64", "0 0 nan 0 0 nan");
  run_years(ranks, "--force --axis day", EXIT_REFUSED, "'day'|time, lat, member");
  run_years(ranks, "--force --axis time,member", EXIT_REFUSED, "--axis|adjacent|time, lat, member");
}

static void test_resuming_and_replacing(const job_ranks *ranks) {
  run_years(ranks, "--force --axis 0 --mask 1", 0, "");
  run_years(ranks, "--resume --axis time --mask 1.0", 0, "");
  run_years(ranks, "--resume --axis 0 --ragged", EXIT_REFUSED,
            "--ragged was not given and is now on, --mask was 1 and is now not given;");
  topk_message said;
  CHECK(run_job(ranks, "--resume --axis 0 --mask 1 a.nc " INPUT " b.nc " OUTPUT, &said) ==
            EXIT_REFUSED,
        "%s", said.text);
  expect_words(said.text, "the hash of the logits");

  const char *const KEPT[][3] = {
      {"--force " YEARS INPUT, INPUT, "not a result|add OUTPUT"},
      {"--force " YEARS "./b.nc", "b.nc", "is the input b.nc"},
      {"--force b.nc a.nc " OUTPUT, OUTPUT, "from a.nc, not from b.nc|add OUTPUT"},
      {"--force --resume b.nc a.nc " OUTPUT, OUTPUT, "from a.nc, not from b.nc"}};
  for (int i = 0; i < COUNT_OF(KEPT); i++)
    expect_kept_by(ranks, KEPT[i][1], KEPT[i][0], KEPT[i][2]);
  expect_printed_by(ranks, "--force --axis lat ./a.nc b.nc " OUTPUT, NULL);
  CHECK(remove(OUTPUT) == 0, "there is no OUTPUT");
}

static void expect_name(const job_ranks *ranks, const char *place, const char *kept,
                        const char *at) {
  STORE_YEAR(INPUT, .place = place);
  expect_job(ranks, "--force --axis 0 --outputs count,coordinates", 0, "");
  expect_reals(kept, "f32", "-7.5 0 7.5");
  expect_job(ranks, "--force --axis 1 -k 1 --outputs coordinates", 0, "");
  expect_reals(at, "f32", "0 0");
}

static void test_names_of_dimensions(const job_ranks *ranks) {
  expect_name(ranks, "/h\366he", "höhe", "at_höhe");
  expect_job(ranks, "--force --axis h\366he", 0, "");
  expect_job(ranks, "--force --axis höhe", 0, "");
  expect_name(ranks, "/count", "dim_1", "at_count");
  expect_name(ranks, "/at_time", "dim_1", "at_at_time");
  expect_name(ranks, "/two\nlines", "dim_1", "at_dim_1");
  topk_message place = {"/"}, kept, at;
  for (int i = 0; i < 200; i++)
    topk_message_add(&place, "é");
  topk_message_set(&kept, "%.254s", place.text + 1);
  topk_message_set(&at, "at_%.252s", place.text + 1);
  expect_name(ranks, place.text, kept.text, at.text);
}

static void test_unsigned_coordinate(const job_ranks *ranks) {
  const hid_t file = new_file(INPUT);
  as_scale(PUT(file, "id", H5T_NATIVE_UINT64, SHAPE(2), .data = (uint64_t[]){7, UINT64_MAX}));
  ATTACH(PUT(file, SHAPE(2), .data = ramp()), "/id");
  SURE(H5Fclose(file));
  expect_printed(ranks, "--force --ragged -k 3 --outputs coordinates --show 1",
                 " 18446744073709551615;| 7;| nan;");
}

static void test_labels(const job_ranks *ranks) {
  hid_t file = new_file(INPUT);
  PUT(file, "scores", SHAPE(3, 2), .data = ramp());
  PUT(file, "y", SHAPE(1, 3), .data = (float[]){1, 0, 1});
  SURE(H5Fclose(file));
  file = new_file("labels.h5");
  PUT(file, "from_1", SHAPE(6, 1), .data = (float[]){2, 1, -1, 0, 1, 1});
  PUT(file, "halves", SHAPE(3), .data = (float[]){0, 0.5F, 1});
  PUT(file, "soft", SHAPE(3, 2), .data = (float[]){0, 1, 0.25F, 0.75F, 1, 0});
  PUT(file, "two", SHAPE(3, 2), .data = (float[]){0, 1, 0, 0, 1, 1});
  SURE(H5Fclose(file));
  expect_job(ranks, "--force --targets y", 0, "");
  expect_reals("target_rank", "int64", "0 1 0");
#define FROM_1                                                                                     \
  "--force -d scores --targets from_1 --targets-file labels.h5 --target-base 1 " INPUT " " INPUT " "
  expect_printed_by(ranks, FROM_1 OUTPUT " --ignore-target 0", NULL);
  expect_reals("target_rank", "int64", "0 1 -1 -1 1 1");
  expect_kept_by(ranks, "labels.h5", FROM_1 "labels.h5", "is the input labels.h5");
  topk_message said;
  CHECK(run_job(ranks, FROM_1 OUTPUT, &said) == EXIT_FAILED, "%s", said.text);
  expect_words(said.text, "target 0 at /from_1[3,0] in labels.h5|first index, 1|--ignore-target");
  expect_job(ranks, "--force --targets y --columns 1:2", EXIT_FAILED,
             "target 0 at /y[0,1]|first index, 1");
#define LABELS "--force -d scores --targets-file labels.h5 --targets "
  expect_job(ranks, LABELS "halves", EXIT_FAILED, "/halves[1] in labels.h5 is 0.5|whole numbers");
  expect_job(ranks, LABELS "soft", EXIT_FAILED, "/soft[1,0] in labels.h5 is 0.25|one-hot");
  expect_job(ranks, LABELS "two", EXIT_FAILED, "/two[2,1] in labels.h5 is a second 1");
  expect_job(ranks, LABELS "from_1", EXIT_REFUSED,
             "without the axis, 3, or be one-hot, 3 x 2|6 x 1");
}

void test_science(const job_ranks *ranks) {
  STORE_YEAR("a.nc", .number = 0, .calendar = "gregorian");
  STORE_YEAR("b.nc", .number = 1);
  STORE_YEAR(INPUT, .number = 2, .calendar = "standard");
  remove(OUTPUT);
  test_dates_and_places(ranks);
  test_resuming_and_replacing(ranks);
  test_names_of_dimensions(ranks);
  test_unsigned_coordinate(ranks);
  test_labels(ranks);
}
