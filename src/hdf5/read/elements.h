/* What a dataset's elements mean. Call under the lock. */
#ifndef TOPK_HDF5_ELEMENTS_H
#define TOPK_HDF5_ELEMENTS_H

#include "description.h"
#include "hdf5/ids.h"

/* What the dataset holds, in a word or two, or NULL if it holds numbers. */
const char *topk_non_numeric_content(hid_t dataset);

/* Sets what the description says of elements, and the type in which to read them, which the caller
 * closes even on failure. `name` is for messages. */
bool topk_describe_elements(hid_t dataset, const char *name, const topk_request *request,
                            topk_description *description, hid_t *memory_type, topk_message *error);

#endif
