/* Copies runs straight out of the page cache, where pread would also copy the gaps between them. */
#ifndef TOPK_INPUT_MMAP_H
#define TOPK_INPUT_MMAP_H

#include "base/runs.h"

/* Takes runs with one level. Returns how many of them it has copied, from the first on: it stops
 * where the file is not cached, or cannot be read. From its first call on it handles SIGBUS. */
int64_t topk_copy_cached_runs(int descriptor, const topk_runs *runs, int64_t offset, char *to);

#endif
