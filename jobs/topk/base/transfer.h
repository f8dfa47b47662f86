/* These repeat pread and pwrite until all is moved. On failure, errno says why. */
#ifndef TOPK_BASE_TRANSFER_H
#define TOPK_BASE_TRANSFER_H

#include <stdbool.h>
#include <stdint.h>

/* This returns how many bytes were read, which is fewer only at the file's end, or -1. */
int64_t topk_read_at(int descriptor, int64_t offset, void *to, int64_t bytes);

bool topk_write_at(int descriptor, int64_t offset, const void *from, int64_t bytes);

#endif
