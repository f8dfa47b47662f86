/* What the oracle works out, and later compares. */
#ifndef TOPK_TESTS_EXPECTED_H
#define TOPK_TESTS_EXPECTED_H

#include "oracle.h"

typedef struct expected_entry {
  int64_t index;
  double value;
  double log_probability;
} expected_entry;

typedef struct expected_selection {
  int64_t row;
  int64_t along;
  expected_entry *entries;
  int64_t count;     /* before any cut by top_p */
  double list_share; /* of the whole row's probability, in what the entries are normalised over */
  double uniform;
  double top;
  double logsumexp;
  double entropy;
  double target_log_probability;
  int64_t target_rank;
} expected_selection;

struct oracle {
  topk_type real_type;
  int64_t inner;
  int64_t k;
  bool is_unsorted;
  double top_p; /* 0 unless it cuts */
  int64_t count;
  expected_selection *selections;
  expected_entry *entries;
};

#endif
