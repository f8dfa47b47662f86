/* Runs the program's main many times in one launch, since starting MPI is slow. */
#ifndef TOPK_TESTS_ATTEMPT_H
#define TOPK_TESTS_ATTEMPT_H

#include "inject.h"

#define NO_FAULT ((fault_plan){.kind = FAULT_KINDS})

/* The same on every rank. */
typedef struct outcome {
  int status;
  bool was_struck;
  int errors; /* lines from all ranks that start with "topk: " and are no warnings */
  char error[1024];
} outcome;

/* Collective. The command's words are parted by spaces. Ends the test, saying `what`, if a rank
 * hangs or leaks, or if the ranks' exit statuses differ. */
outcome attempt(const char *command, fault_plan planned, const char *what);

#endif
