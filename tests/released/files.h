/* The HDF5 files of the program's tests. Nothing here uses the program's own reader or writer. */
#ifndef TOPK_TESTS_RELEASED_FILES_H
#define TOPK_TESTS_RELEASED_FILES_H

#include <hdf5.h>

#include "check.h"

#define SURE(call) CHECK((call) >= 0, "HDF5 failed")

typedef struct shape {
  int rank;
  hsize_t lengths[4];
} shape;

/* Variable-length UTF-8. */
hid_t text_type(void);

/* Closing the file closes all that is open in it. */
hid_t create_file(const char *path);

/* HDF5 converts the numbers to the type. Without numbers, nothing is written. */
hid_t add_dataset(hid_t file, const char *name, hid_t type, shape extent, hid_t creation,
                  const double *numbers);

/* A count of 0 makes a scalar. */
void add_attribute(hid_t object, const char *name, hid_t type, int count, const void *data);

void write_input(const char *path);

/* These write stored results of that input, one made with no options and one with many. */
void write_plain_output(const char *path);
void write_full_output(const char *path);

/* The newer file must hold all that the older one does, and may hold more. */
void compare_outputs(const char *older, const char *newer);

#endif
