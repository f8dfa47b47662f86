#include "reference.h"

/* Sums are taken run by run: one double, over millions of small terms, drifts past 1e-11. */
enum { RUN = 16384 };

/* The heap keeps the entry that comes last at its root. */
static void sift_down(topk_entry *heap, int64_t count, int64_t at, bool smallest) {
  const topk_entry moving = heap[at];
  for (int64_t child; (child = 2 * at + 1) < count; at = child) {
    if (child + 1 < count && topk_precedes(heap[child], heap[child + 1], smallest))
      child++;
    if (!topk_precedes(moving, heap[child], smallest))
      break;
    heap[at] = heap[child];
  }
  heap[at] = moving;
}

static void make_heap(topk_entry *heap, int64_t count, bool smallest) {
  for (int64_t at = count / 2; at-- > 0;)
    sift_down(heap, count, at, smallest);
}

static topk_entry entry_at(const topk_task *task, int64_t origin, int64_t column) {
  return (topk_entry){
      topk_load(task->data, task->query.type, origin + column * task->column_stride),
      topk_index_of(task, column)};
}

static int64_t select_entries(const topk_task *task, int64_t origin, int64_t columns,
                              topk_entry *heap) {
  const bool smallest = task->query.smallest;
  int64_t count = 0;
  int64_t column = 0;
  for (; column < columns && count < task->query.k; column++)
    if (topk_index_of(task, column) >= 0)
      heap[count++] = entry_at(task, origin, column);
  make_heap(heap, count, smallest);
  for (; column < columns; column++) {
    const topk_entry entry = entry_at(task, origin, column);
    if (entry.index >= 0 && topk_precedes(entry, heap[0], smallest)) {
      heap[0] = entry;
      sift_down(heap, count, 0, smallest);
    }
  }
  for (int64_t end = count - 1; end > 0; end--) {
    const topk_entry last = heap[0];
    heap[0] = heap[end];
    heap[end] = last;
    sift_down(heap, end, 0, smallest);
  }
  return count;
}

void topk_reference_record(const topk_task *task, int64_t selection, topk_summary *record) {
  const topk_query *query = &task->query;
  const int64_t columns = topk_columns_within(task, selection);
  const int64_t row = selection / task->inner;
  const int64_t inner_index = selection % task->inner;
  const int64_t origin = topk_origin(task, row, inner_index);
  const topk_target target = topk_find_target(task, row, inner_index);
  *record = (topk_summary){.count = select_entries(task, origin, columns, topk_entries(record))};
  topk_note_options(record, task, selection, &target);

  const bool sums = topk_needs_sum(query);
  const topk_entry wanted = {target.value, target.given - query->index_base};
  for (int64_t begin = 0; begin < columns && (sums || target.state); begin += RUN) {
    topk_summary run = {0};
    for (int64_t column = begin; column < topk_min(begin + RUN, columns); column++) {
      const topk_entry entry = entry_at(task, origin, column);
      if (entry.index < 0)
        continue;
      if (sums)
        topk_add_sums(&run, topk_gap(query, entry.value, topk_entries(record)->value), 1, 0);
      record->ahead += target.state && topk_precedes(entry, wanted, query->smallest);
    }
    topk_add_sums(record, 0, run.sum, run.weighted);
  }
}
