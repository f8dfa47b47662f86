#include "files.h"

hid_t text_type(void) {
  const hid_t type = H5Tcopy(H5T_C_S1);
  SURE(H5Tset_cset(type, H5T_CSET_UTF8));
  SURE(H5Tset_size(type, H5T_VARIABLE));
  return type;
}

hid_t create_file(const char *path) {
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  SURE(H5Pset_fclose_degree(access, H5F_CLOSE_STRONG));
  SURE(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V18));
  const hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
  SURE(file);
  return file;
}

hid_t add_dataset(hid_t file, const char *name, hid_t type, shape extent, hid_t creation,
                  const double *numbers) {
  const hid_t space = H5Screate_simple(extent.rank, extent.lengths, NULL);
  const hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  SURE(dataset);
  if (numbers)
    SURE(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers));
  return dataset;
}

void add_attribute(hid_t object, const char *name, hid_t type, int count, const void *data) {
  const hid_t space = H5Screate_simple(count > 0, &(hsize_t){(hsize_t)count}, NULL);
  SURE(H5Awrite(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT), type, data));
}
