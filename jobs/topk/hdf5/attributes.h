/* This module reads the attributes that describe a dataset. Call it under the lock. */
#ifndef TOPK_HDF5_ATTRIBUTES_H
#define TOPK_HDF5_ATTRIBUTES_H

#include "base/box.h"
#include "base/message.h"
#include "ids.h"

/* The result is negative if there is no such attribute. */
hid_t topk_open_attribute(hid_t object, const char *name);

int64_t topk_attribute_length(hid_t attribute);

/* The result is H5T_NO_CLASS if there is no such attribute. */
H5T_class_t topk_attribute_class(hid_t object, const char *name);

/* This reads an attribute of exactly `count` strings, at most TOPK_MAX_DIMENSIONS, of fixed or any
 * length. Each becomes UTF-8 of at most `size` bytes, which is at most TOPK_TEXT_SIZE. */
bool topk_read_strings(hid_t object, const char *name, int count, size_t size, void *texts);

/* The result is empty if the attribute is not one string. */
topk_message topk_attribute_text(hid_t object, const char *name);

/* This tells whether the attribute is a string with this beginning, in either case. */
bool topk_attribute_begins(hid_t object, const char *name, const char *beginning);

#endif
