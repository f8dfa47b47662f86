/* How a selection call is cut up, and which kernel takes it. Only the shape, the thread count and
 * the memory limit decide, so equal calls give equal bits. */
#ifndef TOPK_CPU_PLAN_H
#define TOPK_CPU_PLAN_H

#include "state.h"

enum { TOPK_MAX_GROUP = 64 };

/* Every piece sorts and merges k entries, so lack of memory never cuts one shorter than this. */
enum { TOPK_PIECE_COLUMNS_PER_K = 16 };

typedef enum topk_method {
  TOPK_METHOD_REFERENCE,
  TOPK_METHOD_LANES,
  TOPK_METHOD_ROWS,
  TOPK_METHOD_GATHERED_ROWS /* columns that are apart, or skipped, are first copied together */
} topk_method;

/* A worker takes one segment of the columns of a group of selections, piece by piece. */
typedef struct topk_plan {
  const topk_task *task;
  const topk_kernels *kernels;
  const char *name;
  topk_method method;
  int workers;
  int64_t group; /* selections, of which the last group may have fewer */
  int64_t groups;
  int64_t segments;
  int64_t segment_columns;
  int64_t piece_columns;
} topk_plan;

/* One worker's scratch memory. */
typedef struct topk_workspace {
  void *records; /* one for each selection of a group */
  topk_summary *piece_record;
  topk_summary *merged_record;
  topk_target *targets;
  char *gathered; /* a line for each selection of a group */
  int64_t gathered_pitch;
  int64_t *ids;
  void *kernel_scratch;
  int64_t bytes;
} topk_workspace;

topk_plan topk_plan_selection(const topk_context *context, const topk_task *task);

/* Lays a workspace out in the memory, or only measures it if that is NULL. */
topk_workspace topk_lay_out_workspace(const topk_plan *plan, void *memory);

#endif
