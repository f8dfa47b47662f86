/* Many threads read short parts of the same chunks, so a hit takes no lock. That is safe because an
 * entry is not freed meanwhile, and changes its chunk only while nobody can hold it. Entries are
 * replaced in the order of a queue, with a second chance for those that were referenced. */
#include "cache.h"

#include <pthread.h>
#include <stdlib.h>

enum { BUCKETS = 16381, MOST_SPARE_ENTRIES = 8 * BUCKETS, ENTRY_OVERHEAD = 128 };
enum { LOADING = -1 };

struct topk_cache {
  pthread_mutex_t mutex;
  pthread_cond_t loaded;
  int64_t entry_bytes;
  int64_t entries;
  int64_t readers;
  int64_t spare_entries;
  TAILQ_HEAD(, topk_cached) queue;
  LIST_HEAD(, topk_cached) buckets[BUCKETS];
  topk_cached *_Atomic latest[BUCKETS]; /* that joined each bucket, and may have left it */
};

topk_cache *topk_cache_create(int64_t entry_bytes) {
  topk_cache *cache = calloc(1, sizeof *cache);
  if (cache) {
    pthread_mutex_init(&cache->mutex, NULL);
    pthread_cond_init(&cache->loaded, NULL);
    cache->entry_bytes = entry_bytes;
    TAILQ_INIT(&cache->queue);
  }
  return cache;
}

static void free_entries(topk_cache *cache) {
  for (topk_cached *entry = TAILQ_FIRST(&cache->queue), *next; entry; entry = next) {
    next = TAILQ_NEXT(entry, in_queue);
    free(entry->data);
    free(entry);
  }
  TAILQ_INIT(&cache->queue);
  cache->entries = 0;
  for (int i = 0; i < BUCKETS; i++) {
    LIST_INIT(&cache->buckets[i]);
    cache->latest[i] = NULL;
  }
}

void topk_cache_destroy(topk_cache *cache) {
  if (!cache)
    return;
  free_entries(cache);
  pthread_cond_destroy(&cache->loaded);
  pthread_mutex_destroy(&cache->mutex);
  free(cache);
}

void topk_cache_add_readers(topk_cache *cache, int readers) {
  pthread_mutex_lock(&cache->mutex);
  cache->readers += readers;
  pthread_mutex_unlock(&cache->mutex);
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

static void requeue(topk_cache *cache, topk_cached *entry, bool goes_first) {
  TAILQ_REMOVE(&cache->queue, entry, in_queue);
  if (goes_first)
    TAILQ_INSERT_HEAD(&cache->queue, entry, in_queue);
  else
    TAILQ_INSERT_TAIL(&cache->queue, entry, in_queue);
}

/* Fails while the entry is being loaded. */
static bool hold(topk_cached *entry) {
  for (int holders = entry->holders; holders != LOADING;)
    if (atomic_compare_exchange_weak(&entry->holders, &holders, holders + 1))
      return true;
  return false;
}

/* Gives an entry that is ready to be loaded. A full cache has one that nobody holds, since it has
 * one for each reader, and the caller holds none. */
static topk_cached *vacant_entry(topk_cache *cache) {
  const bool is_full = cache->entries >= cache->readers + cache->spare_entries;
  topk_cached *entry;
  while ((entry = TAILQ_FIRST(&cache->queue)) && (is_full || entry->unread <= 0)) {
    requeue(cache, entry, false);
    const bool is_spared = atomic_exchange(&entry->is_referenced, false) && entry->unread > 0;
    if (!is_spared && atomic_compare_exchange_strong(&entry->holders, &(int){0}, LOADING)) {
      forget(entry);
      return entry;
    }
    if (!is_full)
      break;
  }
  entry = calloc(1, sizeof *entry);
  if (entry)
    entry->data = malloc((size_t)cache->entry_bytes);
  if (!entry || !entry->data) {
    free(entry);
    return NULL;
  }
  entry->holders = LOADING;
  TAILQ_INSERT_TAIL(&cache->queue, entry, in_queue);
  cache->entries++;
  return entry;
}

topk_lookup topk_cache_take(topk_cache *cache, const void *dataset, int64_t number, bool waits,
                            topk_cached **entry) {
  const size_t bucket = bucket_of(dataset, number);
  topk_cached *found = *entry = cache->latest[bucket];
  if (found && hold(found)) {
    if (found->dataset == dataset && found->number == number)
      return TOPK_CACHE_HIT;
    found->holders--;
  }
  pthread_mutex_lock(&cache->mutex);
  while ((found = find(cache, dataset, number)) && found->holders == LOADING && waits)
    pthread_cond_wait(&cache->loaded, &cache->mutex);
  topk_lookup result = TOPK_CACHE_NO_MEMORY;
  if (found) {
    result = hold(found) ? TOPK_CACHE_HIT : TOPK_CACHE_BUSY;
  } else if ((found = vacant_entry(cache))) {
    result = TOPK_CACHE_MISS;
    found->dataset = dataset;
    found->number = number;
    found->unread = INT64_MAX;
    LIST_INSERT_HEAD(&cache->buckets[bucket], found, in_bucket);
    cache->latest[bucket] = found;
  }
  pthread_mutex_unlock(&cache->mutex);
  *entry = found;
  return result;
}

void topk_cache_publish(topk_cache *cache, topk_cached *entry, int64_t elements) {
  pthread_mutex_lock(&cache->mutex);
  entry->unread = elements;
  entry->holders = 1;
  pthread_cond_broadcast(&cache->loaded);
  pthread_mutex_unlock(&cache->mutex);
}

void topk_cache_abandon(topk_cache *cache, topk_cached *entry) {
  pthread_mutex_lock(&cache->mutex);
  forget(entry);
  entry->unread = 0;
  entry->holders = 0;
  requeue(cache, entry, true);
  pthread_cond_broadcast(&cache->loaded);
  pthread_mutex_unlock(&cache->mutex);
}

void topk_cache_give_back(topk_cache *cache, topk_cached *entry, int64_t elements_read) {
  const int64_t was_unread = atomic_fetch_sub(&entry->unread, elements_read);
  /* A chunk that is read a second time over is likely to be read to its end again. */
  if (was_unread <= 0)
    entry->unread = INT64_MAX;
  atomic_store_explicit(&entry->is_referenced, true, memory_order_relaxed);
  entry->holders--;
  if (was_unread <= elements_read) {
    pthread_mutex_lock(&cache->mutex);
    requeue(cache, entry, entry->unread <= 0);
    pthread_mutex_unlock(&cache->mutex);
  }
}
