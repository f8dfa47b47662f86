/* Elements of an array type, which read as further dimensions. Call under the lock, and close the
 * types that these return. */
#ifndef TOPK_INPUT_ELEMENTS_ARRAY_TYPES_H
#define TOPK_INPUT_ELEMENTS_ARRAY_TYPES_H

#include "base/box.h"
#include "hdf5/ids.h"

/* The dataset's type or, if that is an array type, the type of the array's elements. */
hid_t topk_base_type(hid_t dataset);

/* The dataset's type with another base. */
hid_t topk_type_with_base(hid_t dataset, hid_t base);

/* Adds the array's dimensions to a shape. Returns how many it then has, or -1 for too many. */
int topk_add_array_shape(hid_t dataset, int dimensions, hsize_t *shape);

#endif
