#ifndef TOPK_TESTS_FILES_H
#define TOPK_TESTS_FILES_H

#include <stdbool.h>

/* Call these while no other thread runs. */
bool has_unsynced_writes(const char *path);
void forget_writes(void);

#endif
