#include "heap.h"

static void sift_down(const topk_query *query, topk_entry *heap, int64_t count, int64_t at) {
  const topk_entry moving = heap[at];
  for (int64_t child; (child = 2 * at + 1) < count; at = child) {
    if (child + 1 < count && topk_precedes(query, heap[child], heap[child + 1]))
      child++;
    if (!topk_precedes(query, moving, heap[child]))
      break;
    heap[at] = heap[child];
  }
  heap[at] = moving;
}

static void make_heap(const topk_query *query, topk_entry *heap, int64_t count) {
  for (int64_t at = count / 2; at-- > 0;)
    sift_down(query, heap, count, at);
}

void topk_heap_offer(const topk_query *query, topk_entry *heap, int64_t *count, int64_t capacity,
                     topk_entry entry) {
  if (*count < capacity) {
    heap[(*count)++] = entry;
    if (*count == capacity)
      make_heap(query, heap, capacity);
  } else if (topk_precedes(query, entry, heap[0])) {
    heap[0] = entry;
    sift_down(query, heap, capacity, 0);
  }
}

void topk_heap_sort(const topk_query *query, topk_entry *entries, int64_t count) {
  make_heap(query, entries, count);
  for (int64_t end = count - 1; end > 0; end--) {
    const topk_entry last = entries[0];
    entries[0] = entries[end];
    entries[end] = last;
    sift_down(query, entries, end, 0);
  }
}
