/* This module reads dimension scales, by which HDF5 and netCDF-4 give dimensions their names and
 * coordinates. Call it under the lock. */
#ifndef TOPK_INPUT_ELEMENTS_SCALES_H
#define TOPK_INPUT_ELEMENTS_SCALES_H

#include <limits.h>

#include "base/box.h"
#include "hdf5/ids.h"

bool topk_is_scale(hid_t dataset);

/* This tells whether it is the empty scale that netCDF keeps for a dimension without a variable. */
bool topk_is_bare_dimension(hid_t dataset);

/* This gives the first scale of each of TOPK_MAX_DIMENSIONS dimensions, or 0. A dataset that is a
 * scale serves its own first dimension. */
void topk_read_scales(hid_t dataset, hobj_ref_t *scales);

/* The result is negative if the scale is 0 or is gone. The path is in the dataset's own file. */
hid_t topk_open_scale(hid_t dataset, hobj_ref_t scale, char path[PATH_MAX]);

/* This takes each dimension's label or, failing that, the name of its scale. */
void topk_read_labels(hid_t dataset, char labels[][TOPK_LABEL_SIZE]);

#endif
