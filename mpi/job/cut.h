/* The ways to cut a job into batches, bands and tiles, given its cells, workers and tile_bytes.
 * The planner cuts again with smaller tiles or fewer workers until the plan fits in the memory. */
#ifndef TOPK_JOB_CUT_H
#define TOPK_JOB_CUT_H

#include "plan.h"

/* The usual cut, in which a band is made of whole cells. */
void cut_between_cells(job_plan *plan);

/* For cells of very many selections, as when a chunk is a time step. A round has as many chunks as
 * the readers and cache_bytes can keep decoded, and the workers take bands across all of them. */
void cut_through_cells(job_plan *plan);

/* A GPU can instead collect such cells as they are decoded, and add them while the workers decode
 * the next. The caller chooses tile_cells. */
void cut_shared_tiles(job_plan *plan);

/* Each cell must be one run of the tile, and no targets be needed beside it. */
bool can_share_tiles(const job_plan *plan);

/* A rank's weights stay on its device, so only the rows are cut. A band has more than the product
 * needs only while it stays a fraction of a second's work. */
void cut_rows_of_product(job_plan *plan);

#endif
