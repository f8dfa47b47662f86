/* The cache shares decoded chunks among a dataset's readers, so that each is decoded once. A reader
 * holds at most one at a time. */
#ifndef TOPK_INPUT_STORAGE_CACHE_H
#define TOPK_INPUT_STORAGE_CACHE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

typedef struct topk_cache topk_cache;

typedef struct topk_cached {
  void *data; /* Whoever loads the entry may swap this for another buffer from malloc. */
  /* The other fields are the cache's own. */
  const void *dataset; /* It is NULL while the entry holds no chunk. */
  int64_t number;
  int64_t unread; /* Once all its elements have been read, the entry is the first to be reused. */
  int holders;
  bool is_loading;
  LIST_ENTRY(topk_cached) in_bucket;
  TAILQ_ENTRY(topk_cached) in_idle;
} topk_cached;

typedef enum topk_lookup {
  TOPK_CACHE_HIT,  /* The caller gives the entry back after use. */
  TOPK_CACHE_MISS, /* The caller loads the entry, publishes it, and gives it back. */
  TOPK_CACHE_BUSY, /* Another thread is loading the chunk, and the caller would not wait. */
  TOPK_CACHE_NO_MEMORY
} topk_lookup;

/* The result is NULL when memory is lacking. */
topk_cache *topk_cache_create(int64_t entry_bytes);
void topk_cache_destroy(topk_cache *cache);

/* The cache grows to one entry for each reader, and the spare bytes. Setting those empties it,
 * so no reader may be reading. Adding readers returns how many there were before. */
int64_t topk_cache_add_readers(topk_cache *cache, int readers);
void topk_cache_set_spare(topk_cache *cache, int64_t bytes);

topk_lookup topk_cache_take(topk_cache *cache, const void *dataset, int64_t number, bool waits,
                            topk_cached **entry);
/* This ends the loading of an entry, which has no elements if that failed. */
void topk_cache_publish(topk_cache *cache, topk_cached *entry, int64_t elements);
void topk_cache_give_back(topk_cache *cache, topk_cached *entry, int64_t elements_read);

#endif
