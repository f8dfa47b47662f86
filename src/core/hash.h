/* Ranks and partials compare their arguments by this hash. */
#ifndef TOPK_HASH_H
#define TOPK_HASH_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t topk_hash_words(const int64_t *words, size_t count) {
  uint64_t hash = 0;
  for (size_t i = 0; i < count; i++) {
    hash = (hash + (uint64_t)words[i]) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 32;
  }
  return hash;
}

#endif
