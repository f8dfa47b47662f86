/* The work of a call whose records are too long to travel with its terms. Batch by batch, the ranks
 * select, merge in rounds, each finish a share, and pass the outputs on to the roots. */
#ifndef TOPK_EXCHANGE_H
#define TOPK_EXCHANGE_H

#include "call.h"

/* Collective over two ranks or more, with the same status on every rank. */
topk_status topk_run_exchange(const topk_call *call, const topk_terms *terms);

#endif
