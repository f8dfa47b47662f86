/* --show: the first rows of the finished OUTPUT, as a table with a line for each entry. */
#ifndef TOPK_JOB_SHOW_H
#define TOPK_JOB_SHOW_H

#include "problem.h"

/* Fails if OUTPUT cannot be read. A failure to print is left to say_flush. */
bool show_rows(const job_problem *problem, topk_message *error);

#endif
