/* Lines for the user, in which no name can hide a line break or a terminal code. Errors and
 * warnings go to standard error, and start with "topk: ". */
#ifndef TOPK_JOB_SAY_H
#define TOPK_JOB_SAY_H

#include <stdio.h>

#define say_line(...) say(stdout, "", __VA_ARGS__)
#define say_error(...) say(stderr, "topk: ", __VA_ARGS__)
#define say_warning(...) say(stderr, "topk: warning: ", __VA_ARGS__)

void say(FILE *stream, const char *prefix, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Flushes standard output. Returns the errno of the first write to it that failed, or 0. */
int say_flush(void);

#endif
