/* Text from files, which netCDF and its users' tools take only as UTF-8. */
#ifndef TOPK_HDF5_TEXT_H
#define TOPK_HDF5_TEXT_H

#include <stddef.h>

/* Copies as many whole characters as fit. Text that is not UTF-8 is taken as Latin-1, and then
 * grows to at most twice its length. */
void topk_copy_as_utf8(char *to, size_t size, const char *from);

#endif
