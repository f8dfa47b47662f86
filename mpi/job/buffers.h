/* The memory that a plan takes. The planner adds up the same sizes that the workers allocate. */
#ifndef TOPK_JOB_BUFFERS_H
#define TOPK_JOB_BUFFERS_H

#include "plan.h"

typedef enum buffer_id {
  /* On the device. */
  BUFFER_STORED,
  BUFFER_DECODED,
  BUFFER_SUM,
  BUFFER_BIAS,
  BUFFER_COLUMN_IDS,
  BUFFER_TARGETS,
  BUFFER_TARGET_VALUES,
  BUFFER_RECORDS,
  BUFFER_OUTPUT,
  BUFFER_VISITS,
  /* Pinned on the host. */
  BUFFER_BLOCK,
  BUFFER_OTHER_BLOCK,
  BUFFER_HOST_BIAS,
  BUFFER_HOST_COLUMN_IDS,
  BUFFER_HOST_TARGETS,
  BUFFER_HOST_TARGET_VALUES,
  BUFFER_DOWNLOAD,
  BUFFER_COUNT
} buffer_id;

/* An element of BUFFER_VISITS: the probe that holds a selection's target. */
typedef struct buffer_visit {
  int64_t probe;
  int64_t selection;
} buffer_visit;

typedef struct buffer_sizes {
  int64_t of[BUFFER_COUNT];
} buffer_sizes;

typedef struct job_buffers {
  void *of[BUFFER_COUNT]; /* NULL where the size is 0 */
  void *device;
  void *pinned;
} job_buffers;

/* For loading boxes of x with up to so many elements, without a GPU's blocks. */
buffer_sizes buffers_for_box(const job_problem *problem, int64_t elements);
buffer_sizes buffers_for_worker(const job_plan *plan, bool is_remote);
buffer_sizes buffers_for_probe(const job_plan *plan);
double buffers_total(const buffer_sizes *sizes);

/* Release them even on failure. */
topk_status buffers_allocate(job_buffers *buffers, topk_context *context,
                             const buffer_sizes *sizes);
void buffers_release(job_buffers *buffers, topk_context *context);

int64_t buffers_record_bytes(const job_plan *plan); /* of a batch */
int64_t buffers_slot_bytes(const job_plan *plan);
int64_t buffers_window_bytes(const job_plan *plan);

/* What a source's readers may keep of chunks that boxes cut through. */
int64_t buffers_cache_bytes(const job_problem *problem, source_id source, int64_t memory);

/* The most that a rank takes in all, on the host and the GPU together. */
double buffers_rank_bytes(const job_plan *plan);

#endif
