/* The command line, checked as far as it can be without the input. */
#ifndef TOPK_JOB_OPTIONS_H
#define TOPK_JOB_OPTIONS_H

#include "fault.h"
#include "hdf5/input.h"

typedef enum job_split { SPLIT_AUTO, SPLIT_COLUMNS, SPLIT_ROWS } job_split;
typedef enum job_index_type { INDEX_INT64, INDEX_INT32, INDEX_UINT16 } job_index_type;

/* Beside TOPK_DEVICE_AUTO, TOPK_DEVICE_CPU and CUDA ordinals. */
enum { DEVICE_ANY_GPU = -3 };

/* Texts point into the arguments. */
typedef struct job_options {
  int argument_count;
  char **arguments;
  const char *input;
  const char *output;

  const char *dataset; /* NULL for the default */
  topk_meaning meaning;
  int64_t axis;
  bool all_axes;
  int64_t columns; /* 0 for all */
  bool has_rows;
  int64_t first_row;
  int64_t end_row;

  int64_t k;        /* 0 for the default */
  unsigned outputs; /* TOPK_WANT_ bits */
  double temperature;
  bool smallest;
  bool renormalize;
  const char *targets;
  int64_t ignored_target; /* negative for none */

  bool sums_partials;
  const char *bias;
  double alpha;
  double beta;

  job_index_type index_type;
  topk_type real_type; /* 0 for the results' own */

  job_split split;
  int device;
  int threads; /* 0 for the rank's share of the cores */
  int64_t memory;

  bool force;
  bool resume;
  double checkpoint_seconds;

  int64_t shown_rows;
  bool quiet;
  bool verbose;
  bool wants_help;
  bool wants_version;
} job_options;

bool options_parse(job_options *options, int count, char **arguments, job_fault *fault);

const char *options_help(void);
const char *options_index_type_name(job_index_type type);

#endif
