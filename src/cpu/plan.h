/* A plan says how a selection call is cut up, and which kernel takes it. It depends only on the
 * shape, the thread count and the memory limit, so equal calls give equal bits. */
#ifndef TOPK_CPU_PLAN_H
#define TOPK_CPU_PLAN_H

#include "state.h"

enum { TOPK_MAX_BATCH = 64 };

/* Every piece sorts and merges k entries, so lack of memory never cuts one shorter than this. */
enum { TOPK_PIECE_COLUMNS_PER_K = 16 };

typedef enum topk_method {
  TOPK_METHOD_REFERENCE,
  TOPK_METHOD_LANES,
  TOPK_METHOD_ROWS,
  TOPK_METHOD_GATHERED_ROWS /* Strided or skipped columns are first copied together. */
} topk_method;

/* The selections are cut into batches, and the columns into segments. A worker takes one segment of
 * one batch at a time, and reads it piece by piece. */
typedef struct topk_plan {
  const topk_task *task;
  const topk_kernels *kernels;
  const char *name;
  topk_method method;
  int workers;
  int64_t batch; /* the selections in each batch but the last */
  int64_t batches;
  int64_t segments;
  int64_t segment_columns;
  int64_t piece_columns;
} topk_plan;

/* A workspace is one worker's scratch memory. */
typedef struct topk_workspace {
  void *records; /* one for each selection of a batch */
  topk_summary *piece_record;
  topk_summary *merged_record;
  topk_target *targets;
  char *gathered; /* a line for each selection of a batch */
  int64_t gathered_pitch;
  int64_t *ids;
  void *kernel_scratch;
  int64_t bytes;
} topk_workspace;

topk_plan topk_plan_selection(const topk_context *context, const topk_task *task);

/* Lays a workspace out in the memory, or only measures it if that is NULL. */
topk_workspace topk_lay_out_workspace(const topk_plan *plan, void *memory);

#endif
