/* The library computes in IEEE 754's default state: rounding to nearest, with subnormals and no
 * traps. Each public call sets it, and the threads that a call starts inherit it. */
#ifndef TOPK_FLOAT_STATE_H
#define TOPK_FLOAT_STATE_H

#ifdef __x86_64__
#include <xmmintrin.h>

/* All arithmetic here is SSE's, and saving the x87 unit too would take 200 ns a call. */
typedef unsigned topk_float_state;

static inline topk_float_state topk_enter_default_state(void) {
  const topk_float_state callers = _mm_getcsr();
  _mm_setcsr(_MM_MASK_MASK | (callers & _MM_EXCEPT_MASK));
  return callers;
}

static inline void topk_restore_state(const topk_float_state *callers) { _mm_setcsr(*callers); }
#else
#include <fenv.h>

typedef fenv_t topk_float_state;

static inline topk_float_state topk_enter_default_state(void) {
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  return callers;
}

static inline void topk_restore_state(const topk_float_state *callers) { fesetenv(callers); }
#endif

/* Holds the default state until the block ends, and then restores the caller's, flags included. */
#define TOPK_USE_DEFAULT_FLOAT_STATE                                                               \
  __attribute__((cleanup(topk_restore_state), unused)) const topk_float_state callers_state =      \
      topk_enter_default_state()

#endif
