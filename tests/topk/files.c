/* What a job may do to OUTPUT and OUTPUT.part, and what it writes in them. One rank. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "ramp.h"

static void test_replacing(const job_ranks *ranks) {
  expect_job(ranks, "-k 3", 0, "");
  expect_kept(ranks, OUTPUT, "-k 3", OUTPUT " exists|--force");
  expect_kept(ranks, OUTPUT, "-k 4 --smallest --resume",
              "-k was 3 and is now 4|--smallest was off");
  expect_kept(ranks, OUTPUT, "-k 999 --force", "-k is 999");
  expect_job(ranks, "-k 3 --resume --threads 3 --split columns", 0, "");
  expect_job(ranks, "-k 4 --resume --force", 0, "");
  CHECK(read_number("k") == 4 && !exists(PART), "--force did not replace OUTPUT");

  CHECK(rename("other.h5", OUTPUT) == 0, "rename");
  expect_kept(ranks, OUTPUT, "--force", OUTPUT "|not a result of topk");
  write_bytes(OUTPUT, "notes", 5);
  expect_kept(ranks, OUTPUT, "--force --resume", OUTPUT "|not a result of topk");
  CHECK(remove(OUTPUT) == 0 && mkdir(OUTPUT, 0700) == 0, "mkdir");
  expect_job(ranks, "--force", EXIT_REFUSED, OUTPUT "|not a result of topk");
  remove(OUTPUT);
}

static mode_t mode_of(const char *path) {
  struct stat file;
  CHECK(stat(path, &file) == 0, "%s", path);
  return file.st_mode & ALLPERMS;
}

static void test_permissions(const job_ranks *ranks) {
  expect_job(ranks, SORT, 0, "");
  CHECK(chmod(OUTPUT, 0440) == 0, "chmod");
  /* Only root can give a file away. */
  const bool is_given = chown(OUTPUT, 1, 2) == 0;
  stop_after(ranks, SORT "--force --smallest");
  CHECK(mode_of(PART) == 0640, "the mode of OUTPUT.part is %o", mode_of(PART));
  expect_job(ranks, SORT "--force", 0, "");
  struct stat file;
  CHECK(mode_of(OUTPUT) == 0440, "the mode of OUTPUT is %o", mode_of(OUTPUT));
  CHECK(!is_given || (stat(OUTPUT, &file) == 0 && file.st_uid == 1 && file.st_gid == 2), "owner");

  /* user::rw-, user:0:r--, group::---, mask::r--, other::---, as Linux stores them. */
  static const char NAME[] = "system.posix_acl_access";
  static const char ACL[] =
      "\2\0\0\0\1\0\6\0\377\377\377\377\2\0\4\0\0\0\0\0\4\0\0\0\377\377\377\377"
      "\20\0\4\0\377\377\377\377\40\0\0\0\377\377\377\377";
  if (setxattr(OUTPUT, NAME, ACL, sizeof ACL - 1, 0) == 0) {
    expect_job(ranks, "--force", 0, "");
    char kept[sizeof ACL] = "";
    CHECK(getxattr(OUTPUT, NAME, kept, sizeof kept) > 0 && !memcmp(kept, ACL, sizeof ACL), "ACL");
  }
  remove(OUTPUT);
}

static void test_other_names(const job_ranks *ranks) {
  const char *const paths[] = {OUTPUT, PART};
  for (int i = 0; i < 4; i++) {
    CHECK((i / 2 ? link : symlink)(INPUT, paths[i % 2]) == 0, "link");
    expect_kept(ranks, INPUT, "--force", "is the input");
    remove(paths[i % 2]);
  }
  write_bytes("notes", "notes", 5);
  CHECK(symlink("notes", PART) == 0, "symlink");
  expect_kept(ranks, "notes", "--force", PART "|remove it");
  CHECK(remove(PART) == 0 && link("notes", PART) == 0, "link");
  expect_job(ranks, "--force", 0, "");
  struct stat notes;
  CHECK(stat("notes", &notes) == 0 && notes.st_size == 5, "a hard link was written through");
  remove(OUTPUT);
  topk_message said;
  CHECK(run_job(ranks, INPUT " nowhere/out.h5", &said) == EXIT_REFUSED, "%s", said.text);
  expect_words(said.text, "nowhere/out.h5.part|No such file");
}

/* INPUT may keep its data in another file: behind a link, as a virtual source, or as raw bytes. */
static void test_files_behind_input(const job_ranks *ranks) {
  const char *const paths[] = {OUTPUT, PART};
  const hsize_t shape[] = {ROWS, 2};
  for (int i = 0; i < COUNT_OF(paths); i++) {
    expect_job(ranks, "-k 2", 0, "");
    CHECK(rename(OUTPUT, paths[i]) == 0, "rename");
    const hid_t file = new_file(INPUT);
    const hid_t mapped = H5Pcreate(H5P_DATASET_CREATE), raw = H5Pcreate(H5P_DATASET_CREATE);
    const hid_t space = rows_of(shape, 0, ROWS);
    SURE(H5Lcreate_external(paths[i], "indices", file, "linked", H5P_DEFAULT, H5P_DEFAULT));
    SURE(H5Pset_virtual(mapped, space, paths[i], "probabilities", space));
    SURE(H5Pset_external(raw, paths[i], 0, H5F_UNLIMITED));
    PUT(file, "mapped", SHAPE(ROWS, 2), .creation = mapped);
    PUT(file, "raw", SHAPE(2), .creation = raw);
    PUT(file, SHAPE(3, 2), .data = ramp());
    SURE(H5Fclose(file));
    expect_kept(ranks, paths[i], "--force -d linked", "holds data of the input /linked");
    expect_kept(ranks, paths[i], "--force -d mapped", "holds data of the input /mapped");
    expect_kept(ranks, paths[i], "--force --sum-partials --bias raw",
                "holds data of the input /raw");
    remove(paths[i]);
    store_ramp(0);
  }
}

static void test_resuming(const job_ranks *ranks) {
  stop_after(ranks, SORT);
  expect_kept(ranks, PART, SORT "--resume --temperature 2", "--temperature was 1 and is now 2");
  expect_kept(ranks, PART, SORT "--force --memory 1K", "--memory");
  store_ramp(1);
  expect_kept(ranks, PART, SORT "--resume", "the hash of the logits was");
  store_ramp(0);
  CHECK(finish_ramp(ranks, SORT "--resume --trust-inputs", NULL) > 0, "no rows were taken over");

  stop_after(ranks, SORT);
  expect_kept(ranks, PART, SORT, PART "|saved progress|--resume|--force");
  CHECK(finish_ramp(ranks, SORT "--force", NULL) == 0, "rows were taken over without --resume");
  stop_after(ranks, SORT "--smallest");
  CHECK(finish_ramp(ranks, SORT "--resume --force", NULL) == 0,
        "another job's rows were taken over");
  write_bytes(PART, "leftover", 8);
  expect_kept(ranks, PART, SORT, PART "|topk did not write it");
  CHECK(finish_ramp(ranks, SORT "--resume", "holds no progress") == 0,
        "rows were taken from a leftover");

  /* A file is complete by its content, not by its name. */
  stop_after(ranks, SORT);
  CHECK(rename(PART, OUTPUT) == 0, "rename");
  expect_kept(ranks, OUTPUT, SORT "--resume", "--force");
  expect_job(ranks, SORT "--force", 0, "");
  CHECK(rename(OUTPUT, PART) == 0, "rename");
  expect_kept(ranks, PART, SORT, PART "|saved progress");
  finish_ramp(ranks, SORT "--resume", NULL);
}

static void *close_late(void *descriptor) {
  usleep(300000);
  close(*(int *)descriptor);
  return NULL;
}

/* A killed rank can outlive its launcher, and keeps its lock until it is gone. */
static void test_dying_holder(const job_ranks *ranks) {
  stop_after(ranks, SORT);
  int holder = open(PART, O_RDWR);
  CHECK(fcntl(holder, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0, "the lock");
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, close_late, &holder) == 0, "a thread");
  CHECK(finish_ramp(ranks, SORT "--resume", NULL) > 0, "no rows were taken over");
  pthread_join(thread, NULL);
}

static void expect_dimensions(const char *path, const char *labels, const char *type) {
  input in = open_input(OUTPUT, ASK(.path = path));
  topk_message found = {""};
  for (int d = 0; d < in.about->dimensions; d++)
    topk_message_add(&found, "%s%s", d ? " " : "", in.about->labels[d]);
  CHECK(strcmp(found.text, labels) == 0 && strcmp(in.about->type_name, type) == 0, "%s is %s [%s]",
        path, in.about->type_name, found.text);
  double *values = read_values(&in);
  CHECK(strcmp(path, "values") != 0 || values[1] == 33, "values[1] is %g", values[1]);
  free(values);
  close_input(&in);
}

/* Labels carry over, unless they cannot name a dataset of their own. */
static void test_labels_and_types(const job_ranks *ranks) {
  const hid_t file = new_file(INPUT), text = H5Tcopy(H5T_C_S1);
  SURE(H5Tset_size(text, H5T_VARIABLE));
  put_numbers(PUT(file, SHAPE(2, 3, 4, 4), .data = ramp()), "DIMENSION_LABELS", text, 4,
              (const char *[]){"time", "class", "values", "time"});
  SURE(H5Fclose(file));
  expect_job(ranks, "--axis 1 --outputs values,entropy --real-type f16", 0, "");
  expect_dimensions("values", "time k dim_2 dim_3", "f16");
  expect_dimensions("entropy", "time dim_2 dim_3", "f32");
  expect_job(ranks, "--axis 1 --outputs values --real-type f64 --force", 0, "");
  expect_dimensions("values", "time k dim_2 dim_3", "f64");
}

void test_files(const job_ranks *ranks) {
  store_ramp(0);
  test_replacing(ranks);
  test_permissions(ranks);
  test_other_names(ranks);
  test_files_behind_input(ranks);
  test_resuming(ranks);
  test_dying_holder(ranks);
  test_labels_and_types(ranks);
}
