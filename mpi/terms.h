/* The trip up and down the tree with which every collective call begins. Where records are short,
 * they travel up with the terms, rank 0 finishes them, and the outputs come down: the whole call.
 */
#ifndef TOPK_TERMS_H
#define TOPK_TERMS_H

#include "call.h"
#include "tree.h"

typedef struct topk_terms_message {
  topk_terms terms;
  int64_t payload_bytes;
  /* Records on the way up. On the way down, outputs and then any faults. */
  int64_t payload[(TOPK_SHORT_MESSAGE - sizeof(topk_terms)) / 8 - 1];
} topk_terms_message;

/* Whether the call's records, and its outputs, fit in a message. */
bool topk_is_short(const topk_call *call);

/* Puts this rank's records in the message of a short call. */
topk_status topk_load_records(const topk_call *call, topk_terms_message *message);

/* Collective. Turns this rank's message into that of all ranks. */
topk_status topk_combine_terms(const topk_call *call, topk_terms_message *message);

/* Gives this rank its outputs from the combined message of a short call, and reports its faults. */
topk_status topk_deliver_short(const topk_call *call, const topk_terms_message *message);

#endif
