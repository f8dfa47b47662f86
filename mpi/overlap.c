#include "overlap.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

typedef struct claim {
  topk_range range;
  int64_t rank;
} claim;

static int compare_claims(const void *left, const void *right) {
  const claim *a = left;
  const claim *b = right;
  if (a->range.begin != b->range.begin)
    return a->range.begin < b->range.begin ? -1 : 1;
  return (a->rank > b->rank) - (a->rank < b->rank);
}

static topk_status find_overlap(topk_context *context, claim *claims, int64_t count) {
  qsort(claims, (size_t)count, sizeof *claims, compare_claims);
  for (int64_t i = 1; i < count; i++)
    if (claims[i].range.begin < claims[i - 1].range.end)
      return TOPK_REFUSE(context,
                         "first_column ranges overlap: ranks %" PRId64 " and %" PRId64
                         " both supply column %" PRId64,
                         claims[i - 1].rank, claims[i].rank, claims[i].range.begin);
  return TOPK_OK;
}

/* Appends the other ranks' claims to rank 0's. There, `lengths` is room for two ints a rank. */
static topk_status gather_claims(const topk_group *group, claim *claims, int64_t count,
                                 int *lengths) {
  const int length = (int)count * (int)sizeof *claims;
  TOPK_TRY(TOPK_MPI_CALL(group->context, MPI_Gather, &length, 1, MPI_INT, lengths, 1, MPI_INT, 0,
                         group->comm));
  if (group->rank != 0)
    return TOPK_MPI_CALL(group->context, MPI_Gatherv, claims, length, MPI_BYTE, NULL, NULL, NULL,
                         MPI_BYTE, 0, group->comm);
  int *offsets = lengths + group->ranks;
  for (int rank = 1; rank < group->ranks; rank++)
    offsets[rank] = offsets[rank - 1] + lengths[rank - 1];
  return TOPK_MPI_CALL(group->context, MPI_Gatherv, MPI_IN_PLACE, 0, MPI_BYTE, claims, lengths,
                       offsets, MPI_BYTE, 0, group->comm);
}

topk_status topk_check_overlap(const topk_group *group, const topk_range *ranges, int64_t count,
                               int64_t total) {
  if (total < 2 || group->ranks == 1)
    return TOPK_OK;
  const int most = INT_MAX / sizeof(claim);
  if (total > most)
    return TOPK_REFUSE(group->context,
                       "the ranks hold %" PRId64 " separate ranges, more than %d: use column_ids",
                       total, most);
  const bool gathers = group->rank == 0;
  claim *claims = calloc((size_t)(gathers ? total : count + 1), sizeof *claims);
  int *lengths = calloc(gathers ? (size_t)group->ranks : 1, 2 * sizeof *lengths);
  topk_status status = TOPK_OK;
  if (!claims || !lengths)
    status = TOPK_FAIL(group->context, TOPK_ERROR_MEMORY, "out of host memory for column ranges");
  status = topk_group_agree(group, topk_group_blame(group, status));
  if (status == TOPK_OK && claims && lengths) {
    for (int64_t i = 0; i < count; i++)
      claims[i] = (claim){ranges[i], group->rank};
    status = gather_claims(group, claims, count, lengths);
    if (status == TOPK_OK)
      status =
          topk_group_agree(group, gathers ? find_overlap(group->context, claims, total) : TOPK_OK);
  }
  free(claims);
  free(lengths);
  return status;
}
