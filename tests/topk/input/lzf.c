/* h5py's lzf compression, which a build has only with liblzf. */
#include "fixture.h"
#include "hdf5/filters.h"

enum { COLUMNS = 12 };

/* Four literal bytes, and then 44 that repeat from 4 back. */
static void store_chunk(hid_t type, size_t parameters, bool is_damaged) {
  const hid_t file = new_file(INPUT), creation = in_chunks(1, COLUMNS);
  const unsigned as_h5py[] = {4, 0x105, 4 * COLUMNS};
  unsigned char chunk[] = {3, 5, 0, 0, 0, 7 << 5, 44 - 9, is_damaged ? 99 : 3};
  /* With liblzf, the filter is there only for reading. */
  H5Zunregister(TOPK_FILTER_LZF);
  SURE(H5Pset_filter(creation, TOPK_FILTER_LZF, H5Z_FLAG_OPTIONAL, parameters, as_h5py));
  const hid_t dataset = PUT(file, .type = type, SHAPE(2, COLUMNS), .creation = creation);
  /* h5py leaves a chunk as it is if it does not shrink. */
  SURE(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, (hsize_t[]){0, 0}, sizeof chunk, chunk));
  SURE(H5Dwrite_chunk(dataset, H5P_DEFAULT, 1, (hsize_t[]){1, 0}, (size_t)4 * COLUMNS,
                      (char[4 * COLUMNS]){9}));
  SURE(H5Fclose(file));
}

void test_lzf(void) {
#ifdef HAVE_LIBLZF
  const hid_t converted = H5Tcopy(H5T_STD_I32LE);
  SURE(H5Tset_precision(converted, 20));
  for (int variant = 0; variant < 4; variant++) {
    const hid_t type = variant & 1 ? converted : H5T_STD_I32LE;
    store_chunk(type, variant & 2 ? 0 : 3, false);
    expect_values(DEFAULT, TOPK_F64, 2 * COLUMNS,
                  (double[2 * COLUMNS]){5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 9});
    store_chunk(type, variant & 2 ? 0 : 3, true);
    expect_read_failure(INPUT, "[0:1, 0:12]|damaged");
  }
#else
  store_chunk(H5T_STD_I32LE, 3, false);
  if (H5Zfilter_avail(TOPK_FILTER_LZF) <= 0)
    expect_refusal(INPUT, DEFAULT, "32000|install liblzf");
#endif
}
