/* Every collective call begins with the handshake, which is one trip up the tree and down again. If
 * the records are short, that is the whole call: they travel up with the facts, rank 0 finishes
 * them, and the outputs come down. */
#ifndef TOPK_HANDSHAKE_H
#define TOPK_HANDSHAKE_H

#include "call.h"
#include "tree.h"

typedef struct topk_handshake {
  topk_facts facts;
  int64_t payload_bytes;
  /* The payload holds records on the way up. On the way down it holds the outputs, and then the
   * faults. */
  int64_t payload[(TOPK_SHORT_MESSAGE - sizeof(topk_facts)) / 8 - 1];
} topk_handshake;

/* Tells whether the call's records, and also its outputs, fit in the handshake. */
bool topk_is_short(const topk_call *call);

/* Puts this rank's records in the message of a short call. */
topk_status topk_load_records(const topk_call *call, topk_handshake *message);

/* Turns this rank's message into that of all ranks. It is collective. */
topk_status topk_run_handshake(const topk_call *call, topk_handshake *message);

/* Gives this rank its outputs from the combined message of a short call, and reports its faults. */
topk_status topk_deliver_short(const topk_call *call, const topk_handshake *message);

#endif
