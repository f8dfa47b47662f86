/* Which coordinates OUTPUT needs, and the at_ outputs that are made from those of the axis. */
#ifndef TOPK_PLAN_COORDINATES_H
#define TOPK_PLAN_COORDINATES_H

#include "base/team.h"
#include "problem.h"

topk_join_rules coordinates_rules(const job_problem *problem);

/* The dimensions of x that a coordinate has in OUTPUT, or from which its at_ output is looked up.
 */
topk_coordinate_span coordinates_span(const job_problem *problem, int c);

bool coordinates_lie_along_axis(const job_problem *problem, int c);

/* Collective over the team. Cuts the coordinates to the region. With --outputs coordinates it reads
 * those of the axis for every rank, and refuses if one has been left out. */
bool coordinates_load(job_problem *problem, job_team *team, topk_message *error);
void coordinates_close(job_problem *problem);

/* Writes an at_ output's elements for some entries, given as the library lists them. The values
 * may be NULL if the lists are ragged. */
void coordinates_look_up(const job_problem *problem, int c, const int64_t *indices,
                         const void *values, int64_t count, char *to);

#endif
