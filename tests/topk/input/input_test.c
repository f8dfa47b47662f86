/* input_test TOPK_SAMPLE: tests the HDF5 reader on files that it makes in the current folder. */
#include "fixture.h"

int main(int count, char **arguments) {
  CHECK(count == 2, "give the path of topk-sample");
  topk_hdf5_start();
  test_bad_files();
  test_bad_data();
  test_names();
  test_types();
  test_packing();
  test_netcdf();
  test_array_types();
  test_lzf();
  test_calendar();
  test_gaps();
  test_joining();
  test_other_files();
  test_layouts();
  test_virtual();
  test_sample(arguments[1]);
  return EXIT_SUCCESS;
}
