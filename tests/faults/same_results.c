/* same_results EXPECTED OUTPUT: fails unless they agree, and prints OUTPUT's resumed_rows. */
#include <inttypes.h>

#include "check.h"
#include "results.h"

int main(int argc, char **argv) {
  CHECK(argc == 3, "usage: same_results EXPECTED OUTPUT");
  const char *difference = difference_between(argv[1], argv[2]);
  CHECK(!difference, "%s and %s differ in %s", argv[1], argv[2], difference);
  printf("%" PRId64 "\n", resumed_rows_of(argv[2]));
  return 0;
}
