/* Elements of an array type read as further dimensions. Call these functions under the lock, and
 * close the types that they return. */
#ifndef TOPK_INPUT_ELEMENTS_ARRAY_TYPES_H
#define TOPK_INPUT_ELEMENTS_ARRAY_TYPES_H

#include "base/box.h"
#include "hdf5/ids.h"

/* This returns the dataset's type or, if that is an array type, the type of the array's
 * elements. */
hid_t topk_base_type(hid_t dataset);

/* This returns the dataset's type with another base. */
hid_t topk_type_with_base(hid_t dataset, hid_t base);

/* This adds the array's dimensions to a shape. It returns how many it then has, or -1 for too
 * many. */
int topk_add_array_shape(hid_t dataset, int dimensions, hsize_t *shape);

#endif
