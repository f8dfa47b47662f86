/* This module covers the cases in which the netCDF library shows a variable otherwise than HDF5
 * stores it. Call it under the lock. */
#ifndef TOPK_INPUT_ELEMENTS_NETCDF_H
#define TOPK_INPUT_ELEMENTS_NETCDF_H

#include "hdf5/formats.h"
#include "hdf5/ids.h"

/* netCDF puts this before the name of a variable that is named as a dimension, but is not its
 * coordinate. */
#define TOPK_NON_COORDINATE "_nc4_non_coord_"

/* This tells whether the object's file says that the netCDF library wrote it. */
bool topk_is_in_netcdf(hid_t object);

/* An unlimited dimension is as long as its longest variable. It raises the dataset's shape to those
 * lengths, and returns whether that changed it. */
bool topk_extend_to_unlimited(hid_t dataset, int64_t *shape);

/* This gives the stored bytes of netCDF's default fill value, if it has one for the type. */
bool topk_default_fill(hid_t type, uint64_t *fill);

#endif
