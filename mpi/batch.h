/* This header describes one batch of an exchange, and the memory that it works in. */
#ifndef TOPK_BATCH_H
#define TOPK_BATCH_H

#include "call.h"
#include "core/tile.h"
#include "rounds.h"

enum { TOPK_EXCHANGE_TAG = 2 };

/* On the CPU, the host's buffers are the same memory as the device's. */
typedef struct topk_batch {
  const topk_call *call;
  topk_query delivered;
  topk_record_format format; /* in which records travel */
  bool checks_repeats;
  topk_tiling tiling;
  topk_tile tile;
  int64_t selections;
  topk_range share; /* the selections that this rank finishes */
  int round_count;
  topk_round rounds[TOPK_MAX_ROUNDS];

  /* These are on the device. Each merge reads one of the two record buffers, and writes the
   * other. */
  char *records[2];
  char *received;
  topk_output finished; /* of the share */

  /* These are on the host. Outputs lie selection after selection, whatever `inner` is. */
  char *outgoing;
  char *incoming;
  void *target_values; /* This first holds the uniforms, while the ranks compare them. */
  topk_output outputs; /* of the whole batch */
  void *transposed;    /* room for one list output in the caller's order */
} topk_batch;

/* Plans the rounds for the batch's tile, and finds its memory. */
topk_status topk_prepare_batch(topk_batch *batch);

/* Returns where a selection's part of a field starts, or NULL if the output lacks that field. */
char *topk_batch_output(const topk_batch *batch, const topk_output *output, int field,
                        int64_t selection);

/* Brings the outputs of every rank's share to the roots. It is collective. */
topk_status topk_gather_outputs(const topk_batch *batch);

/* Copies the gathered outputs to the caller's. */
topk_status topk_deliver_batch(const topk_batch *batch);

#endif
