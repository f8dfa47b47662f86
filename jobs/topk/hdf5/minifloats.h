/* This converts the OCP floats that have no infinity: E2M1, E2M3, E3M2 and E4M3. HDF5 takes their
 * largest exponent for infinity and NaN. */
#ifndef TOPK_HDF5_MINIFLOATS_H
#define TOPK_HDF5_MINIFLOATS_H

#include <stdbool.h>

/* From then on, HDF5 uses this conversion for datasets, virtual sources and attributes alike. Call
 * it under the lock, any number of times. */
bool topk_register_minifloats(void);

#endif
