/* Messages for the user of the programs. */
#ifndef TOPK_BASE_MESSAGE_H
#define TOPK_BASE_MESSAGE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

enum { TOPK_TEXT_SIZE = 2048 };

/* One line for the user, with no "topk: " and no newline. */
typedef struct topk_message {
  char text[TOPK_TEXT_SIZE];
} topk_message;

/* These replace the message, or add to its end. If the text does not fit, its longest words lose
 * their middles, so that a long path cannot push out the cause. */
void topk_message_set(topk_message *message, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void topk_message_add(topk_message *message, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void topk_message_vadd(topk_message *message, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Returns the text as it may be sent to a terminal, with spaces for its control characters. */
topk_message topk_printable(const char *text);

/* These give text such as "4 x 8 x 1024" and "3,0". */
topk_message topk_describe_shape(int dimensions, const int64_t *shape);
topk_message topk_describe_point(int dimensions, const int64_t *point);

/* Sets the message and yields false. It is a macro so that static analysis sees the result. */
#define TOPK_COMPLAIN(message, ...) (topk_message_set(message, __VA_ARGS__), false)

/* Does the same for a message that begins with the name of a dataset. */
#define TOPK_COMPLAIN_OF(message, name, ...)                                                       \
  (topk_message_set(message, "%s", name), topk_message_add(message, __VA_ARGS__), false)

#endif
