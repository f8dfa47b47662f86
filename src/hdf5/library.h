/* What every user of the HDF5 library in the process shares: its set-up, its lock and messages. */
#ifndef TOPK_HDF5_LIBRARY_H
#define TOPK_HDF5_LIBRARY_H

#include <stdbool.h>

enum { TOPK_TEXT_SIZE = 2048 };

/* One line for the user, with no "topk: " and no newline. */
typedef struct topk_message {
  char text[TOPK_TEXT_SIZE];
} topk_message;

/* Call once, before any other use of HDF5 and before threads start. */
void topk_hdf5_start(void);

/* Every call into HDF5 is made under this lock, which also silences the calling thread's error
 * stack. It is recursive. The functions of input.h take it themselves. */
void topk_hdf5_lock(void);
void topk_hdf5_unlock(void);

/* The innermost cause of the HDF5 call that has just failed. Call it under the lock, before any
 * other HDF5 call. */
topk_message topk_hdf5_cause(void);

/* Why the calling thread first failed to read metadata, since it last asked; empty if it did
 * not. A look-up that fails in that way must not pass for "there is no such thing". */
topk_message topk_hdf5_take_unreadable(void);

/* Replaces the message, or adds to its end. What does not fit is cut. */
void topk_message_set(topk_message *message, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void topk_message_add(topk_message *message, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Sets the message and yields false. A macro, so that static analysis sees the result. */
#define TOPK_COMPLAIN(message, ...) (topk_message_set(message, __VA_ARGS__), false)

#endif
