/* What the user is told. A function that can fail returns false, and leaves a message in `error`.
 * Control characters are printed as spaces, so that a name cannot command the terminal. */
#ifndef TOPK_BASE_SAY_H
#define TOPK_BASE_SAY_H

#include <inttypes.h>
#include <stdio.h>

#include "core/internal.h"
#include "message.h"

#define FAIL TOPK_COMPLAIN
#define OUT_OF_MEMORY(error)                                                                       \
  FAIL(error, "out of host memory; lower --memory, or ask the scheduler for more")

/* Takes over the message of a library call that failed. The context may be NULL. */
static inline bool succeeded(topk_status status, const topk_context *context, topk_message *error) {
  return status == TOPK_OK || FAIL(error, "%s%s", topk_last_error(context),
                                   status == TOPK_ERROR_MEMORY ? "; lower --memory" : "");
}

#define say_line(...) say(stdout, "", __VA_ARGS__)
#define say_error(...) say(stderr, "topk: ", __VA_ARGS__)
#define say_warning(...) say(stderr, "topk: warning: ", __VA_ARGS__)

void say(FILE *stream, const char *prefix, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Flushes standard output. Returns the errno of the first write to it that failed, or 0. */
int say_flush(void);

#endif
