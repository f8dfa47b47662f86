/* A thread pool. Its work stands in a ring of slots, whose content is the caller's, and each slot
 * has some items. Threads take items as they come free, and the main thread gets the slots back in
 * the order in which it gave them. */
#ifndef TOPK_BASE_POOL_H
#define TOPK_BASE_POOL_H

#include "ranks.h"

typedef struct thread_pool thread_pool;

/* Each thread calls it once with a slot of -1, to get ready, and then for each item that it takes.
 */
typedef bool pool_work(void *argument, int thread, int slot, int64_t item, topk_message *error);

/* Returns once every thread is ready. Stop the pool even on failure. */
bool pool_start(thread_pool **pool, int threads, int slots, pool_work *work, void *argument,
                topk_message *error);

/* Drops the work that is not begun, and frees the pool, which may be NULL. */
void pool_stop(thread_pool *pool);

/* The slots that are submitted and not yet retired. */
int pool_pending(const thread_pool *pool);

/* The slot to fill and submit next. */
int pool_next(const thread_pool *pool);

/* A slot has one item at least. */
void pool_submit(thread_pool *pool, int64_t items);
void pool_retire(thread_pool *pool);

/* Waits for the oldest slot, at most so many seconds. Gives JOB_FAILED once any work has failed. */
job_state pool_wait(thread_pool *pool, double seconds, topk_message *error);

#endif
