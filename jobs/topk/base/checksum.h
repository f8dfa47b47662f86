/* Files hold this checksum and this hash, so neither may change. */
#ifndef TOPK_BASE_CHECKSUM_H
#define TOPK_BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Gives the checksum of bytes at their place in a file. The checksums of disjoint ranges add up to
 * that of their union, so one job can take it batch by batch, and another can check it whole. */
uint64_t checksum_at(int64_t offset, const void *data, int64_t bytes);

/* These give the 64-bit FNV-1a hash, which suits short data. */
uint64_t hash_of(const void *data, size_t bytes);
uint64_t hash_more(uint64_t hash, const void *data, size_t bytes);

#endif
