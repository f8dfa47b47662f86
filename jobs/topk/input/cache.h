/* Decoded chunks of one or more datasets, shared by their readers. Each reader holds at most one at
 * a time. */
#ifndef TOPK_INPUT_CACHE_H
#define TOPK_INPUT_CACHE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

typedef struct topk_cache topk_cache;

typedef struct topk_cached {
  void *data; /* from malloc; whoever loads it may swap it for another buffer of the same size */
  /* The rest is the cache's own. */
  const void *dataset; /* NULL while the entry holds no chunk */
  int64_t number;
  _Atomic int64_t unread; /* elements; once each has been read, it is the first to be reused */
  atomic_int holders;     /* negative while the entry is being loaded */
  atomic_bool is_referenced;
  LIST_ENTRY(topk_cached) in_bucket;
  TAILQ_ENTRY(topk_cached) in_queue;
} topk_cached;

typedef enum topk_lookup {
  TOPK_CACHE_HIT,  /* give the entry back after use */
  TOPK_CACHE_MISS, /* load the entry, then publish and give it back, or abandon it */
  TOPK_CACHE_BUSY, /* another thread is loading it, and the caller would not wait */
  TOPK_CACHE_NO_MEMORY
} topk_lookup;

/* NULL when out of memory. */
topk_cache *topk_cache_create(int64_t entry_bytes);
void topk_cache_destroy(topk_cache *cache);

/* The cache grows to one entry for each reader, and the spare bytes. Setting those empties it,
 * so no reader may be reading. */
void topk_cache_add_readers(topk_cache *cache, int readers);
void topk_cache_set_spare(topk_cache *cache, int64_t bytes);

topk_lookup topk_cache_take(topk_cache *cache, const void *dataset, int64_t number, bool waits,
                            topk_cached **entry);
void topk_cache_publish(topk_cache *cache, topk_cached *entry, int64_t elements);
void topk_cache_abandon(topk_cache *cache, topk_cached *entry);
void topk_cache_give_back(topk_cache *cache, topk_cached *entry, int64_t elements_read);

#endif
