#ifndef TOPK_TESTS_PACKED_H
#define TOPK_TESTS_PACKED_H

/* Writes /logits as floats with a scale, a mask and coordinates, among so many attributes that HDF5
 * stores them apart. A failure to read them must not pass for their absence. */
void write_packed(const char *path, int first_row);

#endif
