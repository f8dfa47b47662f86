/* What every C test needs: a check that stops the test, and seeded random numbers. */
#ifndef TOPK_TESTS_CHECK_H
#define TOPK_TESTS_CHECK_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* The exit status that Automake reports as SKIP. */
enum { EXIT_SKIP = 77 };

/* CHECK(condition, format, ...) */
#define CHECK(condition, ...)                                                                      \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: failed: %s\n  ", __FILE__, __LINE__, #condition);                    \
      fprintf(stderr, __VA_ARGS__);                                                                \
      fputc('\n', stderr);                                                                         \
      exit(EXIT_FAILURE);                                                                          \
    }                                                                                              \
  } while (0)

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The next number of the sequence that began with the seed in *state. */
static inline uint64_t random_bits(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  const uint64_t mixed = (*state ^ *state >> 32) * 0x9e3779b97f4a7c15U;
  return mixed ^ mixed >> 29;
}

static inline int64_t random_below(uint64_t *state, int64_t limit) {
  return (int64_t)(random_bits(state) % (uint64_t)limit);
}

static inline bool one_in(uint64_t *state, int64_t odds) { return random_below(state, odds) == 0; }

#endif
