#include "array_types.h"

/* This closes an array type, and gives that of its elements, which may be arrays again. */
static hid_t step_inside(hid_t type) {
  const hid_t inner = H5Tget_super(type);
  topk_close_id(type);
  return inner;
}

hid_t topk_base_type(hid_t dataset) {
  hid_t type = H5Dget_type(dataset);
  while (H5Tget_class(type) == H5T_ARRAY)
    type = step_inside(type);
  return type;
}

/* This makes an array type again with another base, and closes `type`. */
static hid_t replace_base(hid_t type, hid_t base) {
  if (H5Tget_class(type) != H5T_ARRAY) {
    topk_close_id(type);
    return H5Tcopy(base);
  }
  hsize_t shape[TOPK_MAX_DIMENSIONS];
  const int dimensions = H5Tget_array_dims2(type, shape);
  const hid_t inner = replace_base(step_inside(type), base);
  const hid_t array = H5Tarray_create2(inner, (unsigned)dimensions, shape);
  topk_close_id(inner);
  return array;
}

hid_t topk_type_with_base(hid_t dataset, hid_t base) {
  return replace_base(H5Dget_type(dataset), base);
}

int topk_add_array_shape(hid_t dataset, int dimensions, hsize_t *shape) {
  hid_t type = H5Dget_type(dataset);
  for (; dimensions >= 0 && H5Tget_class(type) == H5T_ARRAY; type = step_inside(type))
    dimensions = dimensions + H5Tget_array_ndims(type) > TOPK_MAX_DIMENSIONS
                     ? -1
                     : dimensions + H5Tget_array_dims2(type, shape + dimensions);
  topk_close_id(type);
  return dimensions;
}
