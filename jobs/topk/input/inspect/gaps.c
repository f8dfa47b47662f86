#include "gaps.h"

static const char *kind_of_gap(const topk_storage *storage) {
  return storage->layout == TOPK_LAYOUT_CHUNKED ? "has unwritten chunks"
         : storage->file_path                   ? "is virtual, and has parts with no source"
                                                : "is shorter than its unlimited dimension";
}

/* HDF5 does not tell which of the elements that it reads were unwritten. */
static bool hides_gaps_of_source(const topk_storage *storage) {
  for (int64_t i = 0; i < storage->mapping_count; i++)
    if (storage->mappings[i].selection && storage->mappings[i].source->reaches_gaps)
      return true;
  return false;
}

bool topk_settle_gaps(topk_storage *const *storages, int64_t count, const topk_request *request,
                      bool has_fill_value, topk_segment *segment, topk_message *error) {
  const topk_encoding *encoding = &segment->encoding;
  const bool masks = request->unwritten == TOPK_UNWRITTEN_MASK || has_fill_value;
  bool has_unmasked = false;
  for (int64_t i = 0; request->unwritten != TOPK_UNWRITTEN_FILL && i < count; i++) {
    const topk_storage *storage = storages[i];
    const long double fill =
        topk_stored_value(encoding, topk_stored_bits(encoding, &storage->fill, 0));
    const bool is_masked =
        topk_is_missing(encoding, fill) || fill == (request->smallest ? INFINITY : -INFINITY);
    if (is_masked || !(storage->has_gaps || storage->may_hide_gaps))
      continue;
    if (storage->has_gaps && !masks)
      return TOPK_COMPLAIN_OF(error, storage->name, " %s, which would read as %Lg: %s",
                              kind_of_gap(storage), fill, TOPK_UNWRITTEN_ADVICE);
    has_unmasked |= storage->has_gaps;
    segment->gaps = masks ? TOPK_GAPS_MASKED : TOPK_GAPS_REFUSED;
  }
  for (int64_t i = 0; has_unmasked && i < count; i++)
    if (hides_gaps_of_source(storages[i]))
      return TOPK_COMPLAIN_OF(error, storages[i]->name,
                              " maps a source with unwritten parts in a way that hides where they "
                              "lie: give its sources as the inputs, or give --unwritten fill");
  return true;
}
