/* What a dataset's elements mean: its type, packing and masks. Call under the lock. */
#ifndef TOPK_HDF5_ELEMENTS_H
#define TOPK_HDF5_ELEMENTS_H

#include "dataset.h"

/* What the dataset holds, in a word or two, or NULL if it holds numbers. */
const char *topk_non_numeric_content(hid_t dataset);

/* Sets the kind, size and byte order of a type whose bits the decoder can take as they are. */
bool topk_recognise_type(hid_t type, topk_encoding *encoding);

/* Sets the dataset's encoding and memory type. */
bool topk_describe_elements(topk_dataset *dataset, const topk_request *request,
                            topk_message *error);

/* Adds scaling and masks to an encoding whose kind is settled. */
bool topk_read_packing(topk_dataset *dataset, topk_message *error);

#endif
