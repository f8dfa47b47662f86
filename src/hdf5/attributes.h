/* Reading the attributes that describe a dataset. Call under the lock. */
#ifndef TOPK_HDF5_ATTRIBUTES_H
#define TOPK_HDF5_ATTRIBUTES_H

#include "box.h"
#include "ids.h"

/* Negative if there is no such attribute. */
hid_t topk_open_attribute(hid_t object, const char *name);

int64_t topk_attribute_length(hid_t attribute);

/* Reads an attribute of exactly `count` strings, at most TOPK_MAX_DIMENSIONS, of fixed or any
 * length. */
bool topk_read_texts(hid_t object, const char *name, int count, char texts[][TOPK_LABEL_SIZE]);

/* Whether the attribute is a string with this beginning, in either case. */
bool topk_attribute_begins(hid_t object, const char *name, const char *beginning);

/* Takes each dimension's label or, failing that, the name of its scale, as netCDF-4 has it. */
void topk_read_labels(hid_t dataset, int dimensions, char labels[][TOPK_LABEL_SIZE]);

#endif
