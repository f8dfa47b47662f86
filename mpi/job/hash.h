/* 64-bit FNV-1a, for fingerprints and other short data. Files hold its results, so it cannot
 * change. */
#ifndef TOPK_JOB_HASH_H
#define TOPK_JOB_HASH_H

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_more(uint64_t hash, const void *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) {
    unsigned char byte;
    memcpy(&byte, (const char *)data + i, 1);
    hash = (hash ^ byte) * 0x100000001b3U;
  }
  return hash;
}

static inline uint64_t hash_of(const void *data, size_t bytes) {
  return hash_more(0xcbf29ce484222325U, data, bytes);
}

#endif
