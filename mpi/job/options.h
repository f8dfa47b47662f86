/* The command line, checked as far as it can be without the input. */
#ifndef TOPK_JOB_OPTIONS_H
#define TOPK_JOB_OPTIONS_H

#include "fault.h"
#include "hdf5/read/input.h"

typedef enum job_split { SPLIT_AUTO, SPLIT_COLUMNS, SPLIT_ROWS } job_split;
typedef enum job_index_type { INDEX_INT64, INDEX_INT32, INDEX_UINT16 } job_index_type;

/* Beside TOPK_DEVICE_AUTO, TOPK_DEVICE_CPU and CUDA ordinals. */
enum { DEVICE_ANY_GPU = -3 };

/* Texts point into the arguments. */
typedef struct job_options {
  const char *input;
  const char *output;
  char **arguments;
  int argument_count;

  topk_meaning meaning;
  const char *dataset; /* NULL for the default */
  int64_t axis;
  int64_t columns; /* 0 for all */
  int64_t first_row;
  int64_t end_row;
  const char *bias;
  double alpha;
  double beta;
  bool all_axes;
  bool has_rows;
  bool sums_partials;

  bool smallest;
  bool renormalize;
  unsigned outputs; /* TOPK_WANT_ bits */
  int64_t k;        /* 0 for the default */
  double temperature;
  const char *targets;
  int64_t ignored_target; /* negative for none */
  job_index_type index_type;
  topk_type real_type; /* 0 for the results' own */

  job_split split;
  int device;
  int threads; /* 0 for the rank's share of the cores */
  int64_t memory;
  double checkpoint_seconds;
  int64_t shown_rows;
  bool force;
  bool resume;
  bool quiet;
  bool verbose;
  bool wants_help;
  bool wants_version;
} job_options;

bool options_parse(job_options *options, int count, char **arguments, job_fault *fault);

const char *options_help(void);
const char *options_index_type_name(job_index_type type);

#endif
