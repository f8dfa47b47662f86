/* Files that do not open. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

static void not_files(void) {
  expect_refusal("absent %s%n.h5", DEFAULT, "No such file");
  CHECK(mkdir("folder.h5", 0700) == 0 && mkfifo("pipe.h5", 0600) == 0, "making them");
  expect_refusal("folder.h5", DEFAULT, "not a regular file");
  expect_refusal("pipe.h5", DEFAULT, "not a regular file");
  STORE(SHAPE(8), .data = ramp());
  if (chmod(INPUT, 0) == 0 && access(INPUT, R_OK) != 0)
    expect_refusal(INPUT, DEFAULT, "Permission denied");
}

static void other_formats(void) {
  static const char *const cases[][2] = {
      {"1,2,3\n", "not an HDF5 file"},
      {"CDF\001", "netCDF-3|nccopy"},
      {"CDF\002", "netCDF-3|nccopy"},
      {"\223NUMPY\001", ".npy|h5py"},
      {"PK\003\004", ".npz|.pt|h5py"},
      {"MATLAB 5.0 MAT-file", "-v7.3"},
      {"MATLAB 7.3 MAT-file", "truncated"},
      {"\016\003\023\001", "HDF4|h4toh5"},
      {"\037\213\010", "gzip|unpack"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS|git lfs pull"},
      {"12345678{\"", "safetensors|h5py"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    char bytes[300] = "";
    memcpy(bytes, cases[i][0], strlen(cases[i][0]));
    write_bytes(INPUT, bytes, sizeof bytes);
    expect_refusal(INPUT, DEFAULT, cases[i][1]);
    write_bytes(INPUT, bytes, strlen(bytes));
    expect_refusal(INPUT, DEFAULT, cases[i][1]);
  }
}

static void cut_short(file_recipe how, hid_t creation) {
  const hid_t file = new_file_as("whole.h5", how);
  PUT(file, SHAPE(8, 100), .creation = creation, .data = ramp());
  SURE(H5Fclose(file));
  size_t size;
  char *bytes = read_bytes("whole.h5", &size);
  for (size_t kept = how.user_block ? how.user_block + 100 : 0; kept < size;
       kept += kept < how.user_block + 130 || size - kept < 100 ? 1 : 97) {
    write_bytes(INPUT, bytes, kept);
    expect_refusal(INPUT, DEFAULT, "truncated");
  }
  free(bytes);
}

static void cut_while_open(void) {
  STORE(SHAPE(RAMP_LENGTH), .data = ramp());
  input in = open_input(INPUT, DEFAULT);
  float values[RAMP_LENGTH];
  topk_message error;
  CHECK(truncate(INPUT, sizeof values) == 0, "cutting it");
  CHECK(!topk_read_stored(in.reader, &in.whole, values, &error), "it was read");
  expect_words(error.text, INPUT "|truncated");
  close_input(&in);
}

static void left_open(void) {
  const hid_t file = new_file_as("writing.h5", (file_recipe){.is_latest = true});
  PUT(file, SHAPE(8), .data = ramp());
  SURE(H5Fflush(file, H5F_SCOPE_GLOBAL));
  size_t size;
  char *bytes = read_bytes("writing.h5", &size);
  SURE(H5Fclose(file));
  write_bytes(INPUT, bytes, size);
  free(bytes);
  expect_refusal(INPUT, DEFAULT, "writer|h5clear -s");
}

static void locked(void) {
  STORE(SHAPE(8), .data = ramp());
  const int holder = open(INPUT, O_RDWR);
  if (flock(holder, LOCK_EX) == 0) {
    expect_refusal(INPUT, DEFAULT, "locked|HDF5_USE_FILE_LOCKING");
    CHECK(flock(holder, LOCK_SH) == 0, "sharing the lock");
  }
  expect_ramp(INPUT, DEFAULT, 8, NULL);
  close(holder);
}

static void altered(const char *mark, size_t length, int offset, char value, const char *words) {
  STORE(.type = H5T_IEEE_F32LE, SHAPE(8), .data = ramp());
  alter(mark, length, offset, value);
  expect_refusal(INPUT, DEFAULT, words);
}

void test_bad_files(void) {
  other_formats();
  not_files();
  cut_short((file_recipe){0}, H5P_DEFAULT);
  cut_short((file_recipe){.is_latest = true}, in_chunks(2, 50));
  cut_short((file_recipe){.user_block = 512}, H5P_DEFAULT);
  cut_short((file_recipe){.user_block = 1024, .is_latest = true}, in_chunks(2, 50));
  cut_while_open();
  left_open();
  locked();
  altered("\211HDF", 4, 8, 9, "newer HDF5");                   /* the superblock's version */
  altered("\021\040\037\000\004", 5, 0, '\361', "newer HDF5"); /* the datatype's */
  altered("SNOD", 4, 0, 'x', "damaged");                       /* the root group's index */
}
