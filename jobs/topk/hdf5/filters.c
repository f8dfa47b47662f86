#include "filters.h"

#include <hdf5.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>

topk_inflater *topk_inflater_create(void) { return (void *)libdeflate_alloc_decompressor(); }

void topk_inflater_destroy(topk_inflater *inflater) {
  libdeflate_free_decompressor((void *)inflater);
}

static bool inflate_to_spare(topk_inflater *inflater, topk_raw_chunk *chunk) {
  size_t bytes = 0;
  const enum libdeflate_result result =
      libdeflate_zlib_decompress((void *)inflater, chunk->data, (size_t)chunk->bytes, chunk->spare,
                                 (size_t)chunk->capacity, &bytes);
  chunk->bytes = (int64_t)bytes;
  return result == LIBDEFLATE_SUCCESS;
}
#else
#include <zlib.h>

/* zlib keeps nothing between chunks. */
topk_inflater *topk_inflater_create(void) { return malloc(1); }

void topk_inflater_destroy(topk_inflater *inflater) { free(inflater); }

static bool inflate_to_spare(topk_inflater *inflater, topk_raw_chunk *chunk) {
  (void)inflater;
  uLongf bytes = (uLongf)chunk->capacity;
  const int result = uncompress(chunk->spare, &bytes, chunk->data, (uLong)chunk->bytes);
  chunk->bytes = (int64_t)bytes;
  return result == Z_OK;
}
#endif

#ifdef HAVE_LIBLZF
#include <errno.h>
#include <limits.h>
#include <lzf.h>

enum { HAS_LZF = true };

static bool unpack_lzf_to_spare(topk_raw_chunk *chunk) {
  errno = 0;
  const unsigned room = chunk->capacity < UINT_MAX ? (unsigned)chunk->capacity : UINT_MAX;
  if (chunk->bytes > 0)
    chunk->bytes = lzf_decompress(chunk->data, (unsigned)chunk->bytes, chunk->spare, room);
  return chunk->bytes > 0;
}

/* This H5Z_func_t lets HDF5 undo lzf. h5py gives the chunk's size as the third parameter, but need
 * not. */
static size_t lzf_filter(unsigned flags, size_t count, const unsigned *parameters, size_t bytes,
                         size_t *room, void **data) {
  int64_t capacity = topk_filter_buffer_bytes(count > 2 ? parameters[2] : (int64_t)bytes);
  for (bool needs_more = flags & H5Z_FLAG_REVERSE; needs_more; capacity *= 2) {
    topk_raw_chunk chunk = {*data, H5allocate_memory((size_t)capacity, false), capacity,
                            (int64_t)bytes, 0};
    if (chunk.spare && unpack_lzf_to_spare(&chunk)) {
      H5free_memory(*data);
      *data = chunk.spare;
      *room = (size_t)capacity;
      return (size_t)chunk.bytes;
    }
    needs_more = chunk.spare && errno == E2BIG && capacity < UINT_MAX;
    H5free_memory(chunk.spare);
  }
  return 0;
}

bool topk_register_lzf(void) {
  static const H5Z_class2_t lzf = {.version = H5Z_CLASS_T_VERS,
                                   .id = TOPK_FILTER_LZF,
                                   .decoder_present = true,
                                   .name = "lzf",
                                   .filter = lzf_filter};
  return H5Zregister(&lzf) >= 0;
}
#else
enum { HAS_LZF = false };

static bool unpack_lzf_to_spare(topk_raw_chunk *chunk) {
  (void)chunk;
  return false;
}

bool topk_register_lzf(void) { return true; }
#endif

/* Loops of a fixed length are vectorised even at -O2. */
enum { BLOCK = 32 };

static void interleave_2(const uint8_t *restrict from, size_t plane, uint8_t *restrict to) {
  for (size_t i = 0; i < BLOCK; i++) {
    to[2 * i] = from[i];
    to[2 * i + 1] = from[plane + i];
  }
}

static void interleave_4(const uint8_t *restrict from, size_t plane, uint8_t *restrict to) {
  for (size_t i = 0; i < BLOCK; i++) {
    to[4 * i] = from[i];
    to[4 * i + 1] = from[plane + i];
    to[4 * i + 2] = from[2 * plane + i];
    to[4 * i + 3] = from[3 * plane + i];
  }
}

static void interleave_8(const uint8_t *restrict from, size_t plane, uint8_t *restrict to) {
  uint8_t halves[2][4 * BLOCK];
  interleave_4(from, plane, halves[0]);
  interleave_4(from + 4 * plane, plane, halves[1]);
  for (size_t i = 0; i < BLOCK; i++) {
    memcpy(to + 8 * i, halves[0] + 4 * i, 4);
    memcpy(to + 8 * i + 4, halves[1] + 4 * i, 4);
  }
}

/* A shuffled chunk has every element's first byte, then every second one, and so on. Bytes that
 * make no whole element follow as they were. */
static void unshuffle(const uint8_t *from, size_t bytes, size_t size, uint8_t *to) {
  const size_t count = bytes / size;
  size_t done = 0;
  for (; size == 2 && done + BLOCK <= count; done += BLOCK)
    interleave_2(from + done, count, to + done * size);
  for (; size == 4 && done + BLOCK <= count; done += BLOCK)
    interleave_4(from + done, count, to + done * size);
  for (; size == 8 && done + BLOCK <= count; done += BLOCK)
    interleave_8(from + done, count, to + done * size);
  for (; done < count; done++)
    for (size_t byte = 0; byte < size; byte++)
      to[done * size + byte] = from[byte * count + done];
  memcpy(to + count * size, from + count * size, bytes % size);
}

/* The two sums of big-endian 16-bit words, modulo 65535, follow the data as little-endian. */
static bool has_right_checksum(const uint8_t *data, size_t bytes) {
  enum { MODULUS = 65535, BYTES_BEFORE_OVERFLOW = 1 << 20 };
  uint64_t sum = 0, sum_of_sums = 0;
  for (size_t at = 0; at < bytes; sum %= MODULUS, sum_of_sums %= MODULUS)
    for (const size_t end = at + BYTES_BEFORE_OVERFLOW; at < end && at < bytes; at += 2) {
      sum += (uint64_t)data[at] << 8 | (at + 1 < bytes ? data[at + 1] : 0);
      sum_of_sums += sum;
    }
  const uint8_t *stored = data + bytes;
  /* Before 1.6.3, HDF5 swapped the bytes of each sum. */
  for (int low = 0; low < 2; low++)
    if ((stored[low] + 256U * stored[1 - low]) % MODULUS == sum &&
        (stored[2 + low] + 256U * stored[3 - low]) % MODULUS == sum_of_sums)
      return true;
  return false;
}

bool topk_can_undo(int id) {
  return id == H5Z_FILTER_DEFLATE || id == H5Z_FILTER_SHUFFLE || id == H5Z_FILTER_FLETCHER32 ||
         (id == TOPK_FILTER_LZF && HAS_LZF);
}

const char *topk_undo_filters(const topk_filters *filters, topk_inflater *inflater,
                              topk_raw_chunk *chunk) {
  for (int i = filters->count - 1; i >= 0; i--) {
    const topk_filter *filter = &filters->steps[i];
    if (chunk->skipped >> i & 1 || (filter->id == H5Z_FILTER_SHUFFLE && filter->parameter <= 1))
      continue;
    if (filter->id == H5Z_FILTER_FLETCHER32) {
      chunk->bytes -= 4;
      if (chunk->bytes < 0 || !has_right_checksum(chunk->data, (size_t)chunk->bytes))
        return "its checksum is wrong";
      continue;
    }
    if (filter->id == H5Z_FILTER_SHUFFLE)
      unshuffle(chunk->data, (size_t)chunk->bytes, filter->parameter, chunk->spare);
    else if (filter->id == TOPK_FILTER_LZF && !unpack_lzf_to_spare(chunk))
      return "its lzf data does not unpack";
    else if (filter->id == H5Z_FILTER_DEFLATE && !inflate_to_spare(inflater, chunk))
      return "its gzip data does not unpack";
    void *undone = chunk->spare;
    chunk->spare = chunk->data;
    chunk->data = undone;
  }
  return NULL;
}
