/* Checks the caller's arguments, and fills in their defaults. */
#ifndef TOPK_ARGUMENTS_H
#define TOPK_ARGUMENTS_H

#include "context.h"
#include "internal.h"

/* No size, stride or index may pass this, so that byte counts made from them cannot overflow. */
#define TOPK_MAX_ELEMENTS ((int64_t)1 << 56)

/* The Fortran modules' index_base. Their indices count from 1 because first_column does, so only
 * lengths need to know. src/fortran/types.f90.in has the same number. */
enum { TOPK_FORTRAN_BASE = 0x464f5254 };

/* Checks a type, a size or a pointer, under the name that the message gives it. */
topk_status topk_check_type(topk_context *context, const char *name, topk_type type);
topk_status topk_check_size(topk_context *context, const char *name, int64_t size);
topk_status topk_check_product(topk_context *context, const char *name, int64_t a, int64_t b);
topk_status topk_check_pointer(topk_context *context, const char *name, const void *pointer,
                               int64_t alignment);

/* Makes a task with no sink, whose pointers are still the caller's. Options may be NULL. */
topk_status topk_make_task(topk_context *context, const topk_input *input,
                           const topk_options *options, unsigned wanted, topk_task *task);

/* Counts the columns that are not skipped, and refuses an id that is too large. Ids in device
 * memory cannot be read here, so they all count, and finishing checks the winners. */
topk_status topk_count_columns(topk_context *context, const topk_task *task, int64_t *supplied);

/* Checks that whole rows of so many columns can answer the query. */
topk_status topk_check_k(topk_context *context, const topk_query *query, int64_t supplied);

topk_status topk_check_output(topk_context *context, const topk_query *query,
                              const topk_output *output);

/* Refuses an output of the task that overlaps another, or anything that the task reads. A k that is
 * too large would look like that, so check k first. */
topk_status topk_check_outputs_apart(topk_context *context, const topk_task *task);

/* The name of the first thing that differs between two tasks' queries, rows and inner, with both
 * values, as "k (10 and 20)". Returns false if nothing does. */
bool topk_describe_mismatch(const topk_task *a, const topk_task *b, char *text, size_t size);

#endif
