#include "cache.h"

#include <pthread.h>
#include <stdlib.h>

enum { BUCKETS = 16381, MOST_SPARE_ENTRIES = 8 * BUCKETS, ENTRY_OVERHEAD = 128 };

struct topk_cache {
  pthread_mutex_t mutex;
  pthread_cond_t loaded;
  int64_t entry_bytes;
  int64_t entries;
  int64_t readers;
  int64_t spare_entries;
  TAILQ_HEAD(, topk_cached) idle; /* Nobody holds these. The next to be reused is first. */
  LIST_HEAD(, topk_cached) buckets[BUCKETS];
};

topk_cache *topk_cache_create(int64_t entry_bytes) {
  topk_cache *cache = calloc(1, sizeof *cache);
  if (cache) {
    pthread_mutex_init(&cache->mutex, NULL);
    pthread_cond_init(&cache->loaded, NULL);
    cache->entry_bytes = entry_bytes;
    TAILQ_INIT(&cache->idle);
  }
  return cache;
}

static void free_entries(topk_cache *cache) {
  for (topk_cached *entry = TAILQ_FIRST(&cache->idle), *next; entry; entry = next) {
    next = TAILQ_NEXT(entry, in_idle);
    free(entry->data);
    free(entry);
  }
  TAILQ_INIT(&cache->idle);
  cache->entries = 0;
  for (int i = 0; i < BUCKETS; i++)
    LIST_INIT(&cache->buckets[i]);
}

void topk_cache_destroy(topk_cache *cache) {
  if (!cache)
    return;
  free_entries(cache);
  pthread_cond_destroy(&cache->loaded);
  pthread_mutex_destroy(&cache->mutex);
  free(cache);
}

int64_t topk_cache_add_readers(topk_cache *cache, int readers) {
  pthread_mutex_lock(&cache->mutex);
  const int64_t before = cache->readers;
  cache->readers += readers;
  pthread_mutex_unlock(&cache->mutex);
  return before;
}

void topk_cache_set_spare(topk_cache *cache, int64_t bytes) {
  const int64_t entries = bytes / (cache->entry_bytes + ENTRY_OVERHEAD);
  free_entries(cache);
  cache->spare_entries = entries < MOST_SPARE_ENTRIES ? entries : MOST_SPARE_ENTRIES;
}

static size_t bucket_of(const void *dataset, int64_t number) {
  return ((uintptr_t)dataset + (uint64_t)number) % BUCKETS;
}

static topk_cached *find(topk_cache *cache, const void *dataset, int64_t number) {
  topk_cached *entry = LIST_FIRST(&cache->buckets[bucket_of(dataset, number)]);
  while (entry && (entry->dataset != dataset || entry->number != number))
    entry = LIST_NEXT(entry, in_bucket);
  return entry;
}

static void forget(topk_cached *entry) {
  if (entry->dataset)
    LIST_REMOVE(entry, in_bucket);
  entry->dataset = NULL;
}

/* The cache grows only while it has room, and all its idle chunks have parts still to be read. */
static topk_cached *take_vacant(topk_cache *cache) {
  topk_cached *entry = TAILQ_FIRST(&cache->idle);
  if (entry && (entry->unread <= 0 || cache->entries >= cache->readers + cache->spare_entries)) {
    TAILQ_REMOVE(&cache->idle, entry, in_idle);
    forget(entry);
    return entry;
  }
  entry = calloc(1, sizeof *entry);
  if (entry)
    entry->data = malloc((size_t)cache->entry_bytes);
  if (!entry || !entry->data) {
    free(entry);
    return NULL;
  }
  cache->entries++;
  return entry;
}

topk_lookup topk_cache_take(topk_cache *cache, const void *dataset, int64_t number, bool waits,
                            topk_cached **entry) {
  pthread_mutex_lock(&cache->mutex);
  topk_cached *found;
  while ((found = find(cache, dataset, number)) && found->is_loading && waits)
    pthread_cond_wait(&cache->loaded, &cache->mutex);
  topk_lookup result = TOPK_CACHE_NO_MEMORY;
  if (found && found->is_loading) {
    result = TOPK_CACHE_BUSY;
  } else if (found) {
    result = TOPK_CACHE_HIT;
    if (found->holders++ == 0)
      TAILQ_REMOVE(&cache->idle, found, in_idle);
  } else if ((found = take_vacant(cache))) {
    result = TOPK_CACHE_MISS;
    *found = (topk_cached){found->data, dataset, number, .holders = 1, .is_loading = true};
    LIST_INSERT_HEAD(&cache->buckets[bucket_of(dataset, number)], found, in_bucket);
  }
  pthread_mutex_unlock(&cache->mutex);
  *entry = found;
  return result;
}

void topk_cache_publish(topk_cache *cache, topk_cached *entry, int64_t elements) {
  pthread_mutex_lock(&cache->mutex);
  if (elements == 0)
    forget(entry);
  entry->unread = elements;
  entry->is_loading = false;
  pthread_cond_broadcast(&cache->loaded);
  pthread_mutex_unlock(&cache->mutex);
}

void topk_cache_give_back(topk_cache *cache, topk_cached *entry, int64_t elements_read) {
  pthread_mutex_lock(&cache->mutex);
  /* A chunk that is read a second time over is likely to be read to its end again. */
  entry->unread = entry->dataset && entry->unread <= 0 ? INT64_MAX : entry->unread - elements_read;
  entry->holders--;
  if (entry->holders == 0 && entry->unread <= 0)
    TAILQ_INSERT_HEAD(&cache->idle, entry, in_idle);
  else if (entry->holders == 0)
    TAILQ_INSERT_TAIL(&cache->idle, entry, in_idle);
  pthread_mutex_unlock(&cache->mutex);
}
