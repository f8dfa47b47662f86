/* Names a result's dimensions, both as HDF5's labels and as the scales that netCDF and xarray
 * read. Call under the lock. */
#ifndef TOPK_HDF5_RESULT_DIMENSIONS_H
#define TOPK_HDF5_RESULT_DIMENSIONS_H

#include "hdf5/ids.h"
#include "result.h"

/* Datasets has the identifier of each output that is stored. */
bool topk_name_dimensions(hid_t file, const topk_result_layout *layout, const hid_t *datasets);

/* The layout's dimensions that an output has. Returns how many. */
int topk_dimensions_of(const topk_result_layout *layout, int field, int *kept);

/* Closes an identifier, and keeps the cause of an earlier failure. */
void topk_close_quietly(hid_t id);

/* Makes an attribute of so many elements, or a scalar for 0, and closes the type. */
bool topk_write_attribute(hid_t object, const char *name, hid_t type, int count, const void *data);

/* A new type for UTF-8 text of any length. */
hid_t topk_text_type(void);

#endif
