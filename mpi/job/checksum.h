/* A checksum of bytes at their place in a file. Those of disjoint ranges add up to that of their
 * union, however it is cut, so a job can take it batch by batch, and another can check it whole. */
#ifndef TOPK_JOB_CHECKSUM_H
#define TOPK_JOB_CHECKSUM_H

#include <stdint.h>

uint64_t checksum_at(int64_t offset, const void *data, int64_t bytes);

#endif
