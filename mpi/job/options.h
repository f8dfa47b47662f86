/* The command line, checked as far as it can be without the input. */
#ifndef TOPK_JOB_OPTIONS_H
#define TOPK_JOB_OPTIONS_H

#include "hdf5/read/input.h"
#include "say.h"

typedef enum job_split { SPLIT_AUTO, SPLIT_COLUMNS, SPLIT_ROWS } job_split;
typedef enum job_index_type { INDEX_INT64, INDEX_INT32, INDEX_UINT16 } job_index_type;

/* Beside TOPK_DEVICE_AUTO, TOPK_DEVICE_CPU and CUDA ordinals. */
enum { DEVICE_ANY_GPU = -3 };

/* Texts point into the arguments. A field whose default depends on the input is 0 or NULL. */
typedef struct job_options {
  const char *input;
  const char *output;
  char **arguments; /* they end with NULL */

  const char *dataset;
  const char *bias;
  const char *targets;
  double alpha;
  double beta;
  int64_t axis;
  int64_t first_row;
  int64_t end_row;
  int64_t columns;
  int64_t ignored_target; /* negative for none */
  topk_meaning meaning;
  bool all_axes;
  bool has_rows;
  bool sums_partials;

  bool smallest;
  bool renormalize;
  unsigned outputs; /* TOPK_WANT_ bits */
  int64_t k;
  double temperature;
  job_index_type index_type;
  topk_type real_type;

  job_split split;
  int device;
  int64_t threads;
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

bool options_parse(job_options *options, int count, char **arguments, topk_message *error);
void options_print_help(void);

/* Gives the name and value of the nth option that changes results, or NULL past the last. */
const char *options_setting(const job_options *options, int nth, topk_message *value);

#endif
