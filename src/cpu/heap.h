/* This heap of entries keeps at its root the one that comes last in the order. */
#ifndef TOPK_CPU_HEAP_H
#define TOPK_CPU_HEAP_H

#include "common/record.h"

/* Keeps the best `capacity` of the entries offered. They are a heap once there are that many. */
void topk_heap_offer(const topk_query *query, topk_entry *heap, int64_t *count, int64_t capacity,
                     topk_entry entry);

/* Sorts entries, which need not be a heap. */
void topk_heap_sort(const topk_query *query, topk_entry *entries, int64_t count);

#endif
