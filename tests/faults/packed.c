#include "packed.h"

#include <hdf5.h>

#include "check.h"

static void add_attribute(hid_t dataset, const char *name, float value) {
  const hid_t space = H5Screate(H5S_SCALAR);
  const hid_t attribute =
      H5Acreate2(dataset, name, H5T_NATIVE_FLOAT, space, H5P_DEFAULT, H5P_DEFAULT);
  CHECK(H5Awrite(attribute, H5T_NATIVE_FLOAT, &value) >= 0, "cannot write %s", name);
  H5Aclose(attribute);
  H5Sclose(space);
}

static void add_coordinates(hid_t file, hid_t dataset, int first_row) {
  static const char *const names[] = {"row", "column"};
  hobj_ref_t scales[2];
  for (int d = 0; d < 2; d++) {
    const hid_t space = H5Screate_simple(1, (hsize_t[]){d ? 5 : 2}, NULL);
    const hid_t scale =
        H5Dcreate2(file, names[d], H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    CHECK(H5Dwrite(scale, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                   (int[]){d ? 10 : first_row, d ? 20 : first_row + 1, 30, 40, 50}) >= 0 &&
              H5Rcreate(&scales[d], file, names[d], H5R_OBJECT, -1) >= 0,
          "cannot write %s", names[d]);
    H5Dclose(scale);
    H5Sclose(space);
  }
  const hid_t space = H5Screate_simple(1, (hsize_t[]){2}, NULL),
              type = H5Tvlen_create(H5T_STD_REF_OBJ);
  const hid_t list = H5Acreate2(dataset, "DIMENSION_LIST", type, space, H5P_DEFAULT, H5P_DEFAULT);
  CHECK(H5Awrite(list, type, (hvl_t[]){{1, &scales[0]}, {1, &scales[1]}}) >= 0,
        "cannot attach them");
  H5Aclose(list);
  H5Tclose(type);
  H5Sclose(space);
}

void write_packed(const char *path, int first_row) {
  static const float values[2][5] = {{1, 99, 3, 7, 5}, {8, 2, 99, 4, 6}};
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
  const hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
  const hid_t space = H5Screate_simple(2, (hsize_t[]){2, 5}, NULL);
  const hid_t dataset =
      H5Dcreate2(file, "logits", H5T_NATIVE_FLOAT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  CHECK(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0,
        "cannot write %s", path);
  add_attribute(dataset, "scale_factor", 0.5F);
  for (char name[] = "a"; *name <= 'z'; (*name)++)
    add_attribute(dataset, name, 0);
  add_attribute(dataset, "_FillValue", 99);
  add_coordinates(file, dataset, first_row);
  H5Dclose(dataset);
  H5Sclose(space);
  H5Pclose(access);
  CHECK(H5Fclose(file) >= 0, "cannot write %s", path);
}
