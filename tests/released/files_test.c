/* What format1.sh needs of HDF5, since h5dump may be absent. */
#include <string.h>

#include "files.h"

static void print_fingerprint(const char *path) {
  const hid_t root = H5Gopen2(H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), "/", H5P_DEFAULT);
  char *text = NULL;
  SURE(H5Aread(H5Aopen(root, "fingerprint", H5P_DEFAULT), text_type(), &text));
  puts(text);
  H5free_memory(text);
}

int main(int count, char **arguments) {
  const char *verb = count > 1 ? arguments[1] : "";
  if (count == 2 && strcmp(verb, "write") == 0) {
    write_input("in.h5");
    write_plain_output("plain.h5");
    write_full_output("full.h5");
  } else if (count == 4 && strcmp(verb, "compare") == 0) {
    compare_outputs(arguments[2], arguments[3]);
  } else {
    CHECK(count == 3 && strcmp(verb, "fingerprint") == 0,
          "usage: files_test write | compare OLDER NEWER | fingerprint FILE");
    print_fingerprint(arguments[2]);
  }
  return EXIT_SUCCESS;
}
