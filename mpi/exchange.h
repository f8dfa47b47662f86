/* The exchange does the work of a call whose records are too long to travel in the handshake. Batch
 * by batch, the ranks select, merge in rounds, each finish a share, and pass the outputs on to the
 * roots. */
#ifndef TOPK_EXCHANGE_H
#define TOPK_EXCHANGE_H

#include "call.h"

/* This is collective over two ranks or more, and gives every rank the same status. */
topk_status topk_run_exchange(const topk_call *call, const topk_facts *facts);

#endif
