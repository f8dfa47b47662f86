/* Text from files and names, which may be in any encoding. netCDF and its tools take only UTF-8. */
#ifndef TOPK_BASE_TEXT_H
#define TOPK_BASE_TEXT_H

#include <stddef.h>

/* Copies as many whole characters as fit. Text that is not UTF-8 is taken as Latin-1, and then
 * grows to at most twice its length. */
void topk_copy_as_utf8(char *to, size_t size, const char *from);

/* Puts a space in place of each control character, including those from U+0080 to U+009F, with
 * which a terminal's commands can begin. A byte that is not UTF-8 is taken as Latin-1. */
void topk_blank_controls(char *text);

#endif
