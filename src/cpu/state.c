#include "state.h"

#define VECTORS(set, name)                                                                         \
  {                                                                                                \
    name, &topk_##set##_float, &topk_##set##_double, name " rows", name " gathered rows",          \
        name " lanes"                                                                              \
  }

int topk_instruction_sets(const topk_instruction_set **sets) {
  static const topk_instruction_set all[] = {
      {.name = "reference"},
      VECTORS(portable, "portable"),
#ifdef __x86_64__
      VECTORS(avx2, "AVX2"),
      VECTORS(avx512, "AVX-512"),
#endif
  };
  int count = 2;
#ifdef __x86_64__
  /* Every processor with these three has F16C, which clang cannot ask about. */
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi"))
    count = 3;
  if (count == 3 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    count = 4;
#endif
  *sets = all;
  return count;
}
