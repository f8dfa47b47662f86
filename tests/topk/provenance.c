/* A stored result is trusted, or replaced, only if it was made from the job's own inputs. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ramp.h"

static void touch(const char *path) {
  static time_t seconds;
  seconds++;
  CHECK(utimensat(AT_FDCWD, path, (struct timespec[]){{seconds, 0}, {seconds, 0}}, 0) == 0, "%s",
        path);
}

static void test_changed_input(const job_ranks *ranks) {
  stop_after(ranks, SORT);
  touch(INPUT);
  expect_kept(ranks, PART, SORT "--resume", PART "|time of " INPUT "|--trust-inputs|--force");
  expect_kept(ranks, PART, SORT "--resume --smallest", PART ": --smallest was off|" INPUT);
  CHECK(finish_ramp(ranks, SORT "--resume --trust-inputs", NULL) > 0, "it began anew");
  stop_after(ranks, SORT);
  touch(INPUT);
  CHECK(finish_ramp(ranks, SORT "--resume --force", NULL) == 0, "it went on");
  stop_after(ranks, SORT);
  CHECK(finish_ramp(ranks, SORT "--resume --force", NULL) > 0, "it began anew for no reason");

  expect_job(ranks, SORT, 0, "");
  store_ramp(1);
  expect_kept(ranks, OUTPUT, SORT "--resume", "time of " INPUT "|--force");
  expect_kept(ranks, OUTPUT, SORT "--resume --trust-inputs", "the hash of the logits|--force");
  remove(OUTPUT);
}

/* Format 1 does not require source_time, so results that lack it are complete too. */
static void test_without_source_time(const job_ranks *ranks) {
  expect_job(ranks, SORT, 0, "");
  const hid_t file = SURE(H5Fopen(OUTPUT, H5F_ACC_RDWR, H5P_DEFAULT));
  SURE(H5Adelete(file, "source_time"));
  SURE(H5Fclose(file));
  expect_printed(ranks, SORT "--resume", NULL);
  touch(INPUT);
  expect_kept(ranks, OUTPUT, SORT "--resume", "time of " INPUT);
  remove(OUTPUT);
}

static void store_link(hid_t file, const char *name, const char *other) {
  SURE(H5Lcreate_external(other, "logits", file, name, H5P_DEFAULT, H5P_DEFAULT));
  SURE(H5Fclose(file));
}

static void test_files_behind_input(const job_ranks *ranks) {
  hid_t file = new_file("source.h5");
  PUT(file, SHAPE(2, 4), .data = ramp());
  SURE(H5Fclose(file));
  store_link(new_file("link.h5"), "logits", "source.h5");
  write_bytes("raw.bin", ramp(), 4 * sizeof(float));
  file = new_file(INPUT);
  const hid_t mapped = H5Pcreate(H5P_DATASET_CREATE), raw = H5Pcreate(H5P_DATASET_CREATE);
  const hid_t space = rows_of((hsize_t[]){2, 4}, 0, 2);
  SURE(H5Pset_virtual(mapped, space, "source.h5", "logits", space));
  SURE(H5Pset_external(raw, "raw.bin", 0, H5F_UNLIMITED));
  PUT(file, SHAPE(2, 4), .creation = mapped);
  PUT(file, "raw", SHAPE(4), .creation = raw);
  store_link(file, "linked", "link.h5");
  const char *const cases[][2] = {{"--resume", "source.h5"},
                                  {"--resume -d linked", "link.h5"},
                                  {"--resume -d linked", "source.h5"},
                                  {"--resume --sum-partials --bias raw", "raw.bin"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const char *words = cases[i][0], *changed = cases[i][1];
    topk_message forced;
    topk_message_set(&forced, "%s --force", words);
    expect_printed(ranks, words, NULL);
    expect_printed(ranks, words, NULL);
    touch(changed);
    topk_message named;
    topk_message_set(&named, "%s has changed|--force", changed);
    expect_kept(ranks, OUTPUT, words, named.text);
    expect_printed(ranks, forced.text, NULL);
    expect_printed(ranks, words, NULL);
    remove(OUTPUT);
  }
}

/* All these inputs have the same content, size and time, so only their names tell them apart. */
static void store_alike(const char *path) {
  const hid_t file = new_file(path);
  PUT(file, SHAPE(1, 4), .data = ramp());
  SURE(H5Fclose(file));
  CHECK(utimensat(AT_FDCWD, path, (struct timespec[]){{9, 0}, {9, 0}}, 0) == 0, "%s", path);
}

static void test_input_names(const job_ranks *ranks) {
  const char *const paths[] = {"x.h5", "y.h5", "z.h5", "a/x.h5", "a/y.h5", "b/y.h5"};
  CHECK(mkdir("a", 0700) == 0 && mkdir("b", 0700) == 0, "mkdir");
  for (int i = 0; i < COUNT_OF(paths); i++)
    store_alike(paths[i]);
  expect_printed_by(ranks, "x.h5 y.h5 z.h5 " OUTPUT, NULL);
  expect_printed_by(ranks, "--resume a/x.h5 b/y.h5 ./z.h5 " OUTPUT, NULL);
  expect_kept_by(ranks, OUTPUT, "--resume --trust-inputs x.h5 z.h5 y.h5 " OUTPUT,
                 "input 2 was y.h5 and is now z.h5|add --force");
  expect_kept_by(ranks, OUTPUT, "--resume y.h5 x.h5 z.h5 " OUTPUT,
                 "input 1 was x.h5 and is now y.h5|even --force keeps it|remove it");
  expect_printed_by(ranks, "--resume --force x.h5 a/y.h5 b/y.h5 " OUTPUT, NULL);
  expect_kept_by(ranks, OUTPUT, "--resume x.h5 b/y.h5 a/y.h5 " OUTPUT, "input 2 was a/y.h5");
  remove(OUTPUT);
}

/* A pattern such as r?.h5 with no OUTPUT after it must not cost the last result that it matches. */
static void test_results_as_inputs(const job_ranks *ranks) {
  expect_printed_by(ranks, "--outputs values x.h5 r1.h5", NULL);
  expect_printed_by(ranks, "--outputs values y.h5 r2.h5", NULL);
  expect_kept_by(ranks, "r2.h5", "--force -d values r1.h5 r2.h5",
                 "from y.h5, not from r1.h5|remove it");
  expect_kept_by(ranks, "r2.h5", "-d values r1.h5 r2.h5", "remove it");
  expect_printed_by(ranks, "-d values r1.h5 " OUTPUT, NULL);
  expect_printed_by(ranks, "--force -k 1 -d values r1.h5 " OUTPUT, NULL);
  expect_printed_by(ranks, "--force z.h5 " OUTPUT, NULL);
  remove(OUTPUT);
}

void test_provenance(const job_ranks *ranks) {
  store_ramp(0);
  test_changed_input(ranks);
  test_without_source_time(ranks);
  test_files_behind_input(ranks);
  test_input_names(ranks);
  test_results_as_inputs(ranks);
}
