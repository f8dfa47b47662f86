/* What --resume must not trust: damaged progress, and another version's. */
#include "base/checksum.h"
#include "output/checkpoint.h"
#include "output/result.h"
#include "ramp.h"

#define AFRESH PART "|starts afresh"
#define LABELS "--targets labels --targets-file labels.h5 "
/* One row, whose progress is all in its records. */
#define ONE_ROW                                                                                    \
  "--axis all -k 1000 --outputs argmax,indices --split columns --threads 1 --memory 600K "

static void test_checksum(void) {
  char bytes[40];
  for (int at = 0; at < COUNT_OF(bytes); at++)
    bytes[at] = (char)(200 + at);
  for (int offset = 0; offset < 9; offset++) {
    const uint64_t whole = checksum_at(offset, bytes, sizeof bytes);
    CHECK(whole != checksum_at(offset + 8, bytes, sizeof bytes), "a move does not show");
    for (int cut = 0; cut < COUNT_OF(bytes); cut++) {
      CHECK(whole == checksum_at(offset, bytes, cut) +
                         checksum_at(offset + cut, bytes + cut, COUNT_OF(bytes) - cut),
            "offset %d, cut at %d", offset, cut);
      bytes[cut] ^= (char)0x80;
      CHECK(whole != checksum_at(offset, bytes, sizeof bytes), "byte %d does not count", cut);
      bytes[cut] ^= (char)0x80;
    }
  }
}

static topk_result_facts facts_of_part(void) {
  topk_result_facts facts;
  topk_message error;
  CHECK(topk_result_inspect(PART, NULL, NULL, &facts, &error) && facts.is_result, "cannot inspect");
  return facts;
}

static int64_t checkpoint_offset(int64_t place) {
  return checkpoints_after(NULL, facts_of_part().end).start + place * CHECKPOINT_PAGE;
}

/* A negative offset counts from the end. */
static void flip(int64_t offset, char bits) {
  size_t size;
  char *bytes = read_bytes(PART, &size);
  char *byte = bytes + (offset < 0 ? (int64_t)size + offset : offset);
  *byte = (char)(*byte ^ bits);
  write_bytes(PART, bytes, size);
  free(bytes);
}

static void set_attribute(const char *path, const char *name, int64_t value) {
  topk_message error;
  CHECK(topk_result_update(path, (topk_attribute[]){{name, .integer = value}, {0}}, &error), "%s",
        error.text);
}

static void expect_afresh(const job_ranks *ranks, const char *warning) {
  CHECK(finish_ramp(ranks, SORT "--resume", warning) == 0, "%s: rows were taken over", warning);
}

static void test_damage(const job_ranks *ranks) {
  stop_after(ranks, SORT);
  flip(facts_of_part().offsets[1] + 1001, 1);
  expect_afresh(ranks, AFRESH "|checksum");
  stop_after(ranks, SORT);
  set_attribute(PART, "k", 63);
  expect_afresh(ranks, AFRESH "|checksum");

  /* What lies past the checkpoint is written again, and opening alone changes nothing. */
  stop_after(ranks, SORT);
  flip(facts_of_part().offsets[1] + ELEMENTS * (int64_t)sizeof(float) - 1, 1);
  SURE(H5Fclose(SURE(H5Fopen(PART, H5F_ACC_RDWR, H5P_DEFAULT))));
  CHECK(finish_ramp(ranks, SORT "--resume", NULL) > 0, "no rows were taken over");

  /* A torn checkpoint leaves the one before it. */
  for (int torn = 1; torn <= 2; torn++) {
    stop_after(ranks, SORT);
    stop_after(ranks, SORT "--resume");
    for (int place = 0; place < torn; place++)
      flip(checkpoint_offset(place) + (int64_t)offsetof(job_checkpoint, progress), 1);
    CHECK((finish_ramp(ranks, SORT "--resume", PART "|checksum") > 0) == (torn == 1),
          "%d checkpoints were torn", torn);
  }
}

static void test_carried_records(const job_ranks *ranks) {
  enum { INTACT, FLIPPED, CUT_OFF };
  for (int state = INTACT; state <= CUT_OFF; state++) {
    stop_after(ranks, ONE_ROW);
    if (state == FLIPPED)
      flip(-8, 1);
    if (state == CUT_OFF)
      SURE(H5Fclose(SURE(H5Fopen(PART, H5F_ACC_RDWR, H5P_DEFAULT))));
    expect_printed(ranks, ONE_ROW "--resume", state == INTACT ? NULL : AFRESH "|checksum");
    expect_printed(ranks, ONE_ROW "--resume --show 1", " 131071        131071;| 130072;");
    remove(OUTPUT);
  }
}

/* With more memory a tile could hold the whole row, but it gets only the rest, without the target.
 */
static void test_carried_target(const job_ranks *ranks) {
  const hid_t file = new_file("labels.h5");
  PUT(file, "labels", H5T_NATIVE_INT, .data = &(int){5});
  SURE(H5Fclose(file));
  stop_after(ranks, ONE_ROW LABELS "--memory 900K");
  expect_printed(ranks, ONE_ROW LABELS "--resume --memory 1G", NULL);
  const hid_t output = SURE(H5Fopen(OUTPUT, H5F_ACC_RDONLY, H5P_DEFAULT));
  const hid_t dataset = SURE(H5Dopen2(output, "target_rank", H5P_DEFAULT));
  int rank;
  SURE(H5Dread(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &rank));
  CHECK(rank == ELEMENTS - 1 - 5, "the target's rank is %d", rank);
  SURE(H5Dclose(dataset));
  SURE(H5Fclose(output));
  remove(OUTPUT);
}

static void test_versions(const job_ranks *ranks) {
  stop_after(ranks, SORT);
  const hid_t file = SURE(H5Fopen(PART, H5F_ACC_RDWR, H5P_DEFAULT));
  const hid_t root = SURE(H5Gopen2(file, "/", H5P_DEFAULT));
  const hid_t version = SURE(H5Aopen(root, "version", H5P_DEFAULT)), text = H5Aget_type(version);
  SURE(H5Awrite(version, text, (const char *[]){"0.0.1"}));
  SURE(H5Tclose(text));
  SURE(H5Aclose(version));
  SURE(H5Gclose(root));
  SURE(H5Fclose(file));
  expect_afresh(ranks, AFRESH "|another version");

  stop_after(ranks, SORT);
  set_attribute(PART, "format_version", 99);
  expect_kept(ranks, PART, SORT "--resume --force", PART "|format_version is 99");
  expect_job(ranks, SORT "--force", 0, "");
  set_attribute(OUTPUT, "format_version", 2);
  expect_kept(ranks, OUTPUT, SORT "--resume", OUTPUT "|format_version is 2");
  remove(OUTPUT);
}

void test_integrity(const job_ranks *ranks) {
  test_checksum();
  store_ramp(0);
  test_damage(ranks);
  test_carried_records(ranks);
  test_carried_target(ranks);
  test_versions(ranks);
}
