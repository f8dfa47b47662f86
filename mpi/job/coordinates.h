/* Which coordinates OUTPUT needs, and the at_ outputs that are made from those of the axis. */
#ifndef TOPK_JOB_COORDINATES_H
#define TOPK_JOB_COORDINATES_H

#include "problem.h"

/* A bit for each dimension of the logits. */
uint32_t coordinates_wanted(const job_problem *problem);

/* With --outputs coordinates, refuses any that has a fault, and reads those of the axis. */
bool coordinates_load(job_problem *problem, topk_message *error);
void coordinates_close(job_problem *problem);

/* The bytes of an element of an axis dimension's at_ output. */
int64_t coordinates_size(const job_problem *problem, int dimension);

/* Writes that output's elements for some indices, which are of --index-type. */
void coordinates_look_up(const job_problem *problem, int dimension, const char *indices,
                         int64_t count, char *to);

#endif
