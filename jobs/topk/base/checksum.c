/* A multilinear hash: the sum of each 32-bit word of the file times a 64-bit key for its place.
 * The keys are odd, so damage to one word always shows. */
#include "checksum.h"

#include <string.h>

enum { WORD = sizeof(uint64_t) };

static uint64_t term(int64_t place, uint64_t word) {
  uint64_t key = ((uint64_t)place + 1) * 0x9e3779b97f4a7c15U;
  key ^= key >> 29;
  return (word & UINT32_MAX) * (key | 1) + (word >> 32) * (key << 32 | key >> 32 | 1);
}

/* The rest of the word counts as zeros, which add nothing. */
static uint64_t part_of_word(int64_t offset, const char *data, int64_t bytes) {
  uint64_t word = 0;
  memcpy((char *)&word + offset % WORD, data, (size_t)bytes);
  return term(offset / WORD, word);
}

uint64_t checksum_at(int64_t offset, const void *data, int64_t bytes) {
  const char *from = data;
  int64_t done = (WORD - offset % WORD) % WORD;
  if (done >= bytes)
    return bytes ? part_of_word(offset, from, bytes) : 0;
  uint64_t sum = part_of_word(offset, from, done);
  for (int64_t place = (offset + done) / WORD; done + WORD <= bytes; done += WORD, place++) {
    uint64_t word;
    memcpy(&word, from + done, WORD);
    sum += term(place, word);
  }
  return sum + part_of_word(offset + done, from + done, bytes - done);
}

uint64_t hash_more(uint64_t hash, const void *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) {
    unsigned char byte;
    memcpy(&byte, (const char *)data + i, 1);
    hash = (hash ^ byte) * 0x100000001b3U;
  }
  return hash;
}

uint64_t hash_of(const void *data, size_t bytes) {
  return hash_more(0xcbf29ce484222325U, data, bytes);
}
