/* --show: the first rows of the finished OUTPUT, as a table with a line for each entry. */
#ifndef TOPK_JOB_SHOW_H
#define TOPK_JOB_SHOW_H

#include "hdf5/result.h"
#include "problem.h"

/* The job has succeeded by now, so a failure is only a warning. */
void show_rows(const job_problem *problem, const topk_result_facts *facts);

#endif
