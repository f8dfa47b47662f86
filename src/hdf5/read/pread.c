/* Reading runs straight from the file, with no lock. */
#include <errno.h>

#include "hdf5/transfer.h"
#include "methods.h"

/* Reading this many bytes that are not wanted costs about as much as one more system call. */
enum { BYTES_WORTH_A_CALL = 8 << 10 };

static bool read_bytes(const topk_dataset *dataset, int64_t offset, int64_t bytes, char *to,
                       topk_message *error) {
  const int64_t got = topk_read_at(dataset->descriptor, offset, to, bytes);
  if (got < 0)
    return TOPK_BLAME(error, dataset, " cannot be read: %s", strerror(errno));
  return got == bytes || TOPK_BLAME(error, dataset, " was truncated while it was being read");
}

/* The bytes from the first run to the end of the last, or 0 if the runs are better read apart. */
static int64_t close_span(const topk_runs *runs, int levels) {
  int64_t span = runs->bytes;
  for (int i = 0; i < levels; i++) {
    if (runs->level[i].from_step - span + runs->bytes > BYTES_WORTH_A_CALL)
      return 0;
    span += (runs->level[i].count - 1) * runs->level[i].from_step;
  }
  return span;
}

/* Reads as many repeats of the top level at a time as the scratch buffer holds, gaps and all. */
static bool read_staged(topk_reader *reader, topk_runs runs, int levels, int64_t offset, char *to,
                        topk_message *error) {
  const struct topk_level top = runs.level[levels - 1];
  const int64_t batch = (TOPK_STAGING_BYTES - close_span(&runs, levels - 1)) / top.from_step + 1;
  for (int64_t i = 0; i < top.count; i += batch) {
    runs.level[levels - 1].count = topk_min(batch, top.count - i);
    if (!read_bytes(reader->dataset, offset + i * top.from_step, close_span(&runs, levels),
                    reader->scratch, error))
      return false;
    topk_copy_runs(&runs, levels, reader->scratch, to + i * top.to_step);
  }
  return true;
}

static bool read_levels(topk_reader *reader, const topk_runs *runs, int levels, int64_t offset,
                        char *to, topk_message *error) {
  if (levels == 0)
    return read_bytes(reader->dataset, offset, runs->bytes, to, error);
  if (close_span(runs, levels) > 0 && close_span(runs, levels - 1) <= TOPK_STAGING_BYTES)
    return read_staged(reader, *runs, levels, offset, to, error);
  const struct topk_level top = runs->level[levels - 1];
  for (int64_t i = 0; i < top.count; i++)
    if (!read_levels(reader, runs, levels - 1, offset + i * top.from_step, to + i * top.to_step,
                     error))
      return false;
  return true;
}

bool topk_pread_runs(topk_reader *reader, const topk_runs *runs, int64_t offset, char *to,
                     topk_message *error) {
  return read_levels(reader, runs, runs->levels, offset, to, error);
}
