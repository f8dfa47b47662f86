/* Why a job ends early. A function that can fail returns false, and fills in a fault. */
#ifndef TOPK_JOB_FAULT_H
#define TOPK_JOB_FAULT_H

#include "context.h"
#include "hdf5/message.h"

enum { EXIT_FAILED = 1, EXIT_REFUSED = 2, EXIT_STOPPED = 75 };

typedef struct job_fault {
  bool is_refusal; /* of options or input, before the work starts */
  bool is_local;   /* a refusal that depends on the host, which the message must then name */
  topk_message message;
} job_fault;

/* These set the message and yield false. */
#define FAIL(fault, ...) TOPK_COMPLAIN(&(fault)->message, __VA_ARGS__)
#define REFUSE(fault, ...) ((fault)->is_refusal = true, FAIL(fault, __VA_ARGS__))
#define OUT_OF_MEMORY(fault)                                                                       \
  FAIL(fault, "out of host memory; lower --memory, or ask the scheduler for more")

/* Makes a refusal of the message that is already there. */
static inline bool as_refusal(job_fault *fault) {
  fault->is_refusal = true;
  return false;
}

/* Turns the status of a library call into a fault. The context may be NULL. */
static inline bool succeeded(topk_status status, const topk_context *context, job_fault *fault) {
  return status == TOPK_OK || FAIL(fault, "%s%s", topk_last_error(context),
                                   status == TOPK_ERROR_MEMORY ? "; lower --memory" : "");
}

#endif
