#include "rounds.h"

/* Two even rounds need fewer partners than a full one and a small one. */
static int parts_for(int64_t ranks) {
  int parts = 2;
  while (parts < TOPK_MAX_PARTS && (ranks <= TOPK_MAX_PARTS ? parts : parts * parts) < ranks)
    parts++;
  return parts;
}

static topk_range part_of(topk_range whole, int parts, int part) {
  const int64_t length = topk_range_length(whole);
  return (topk_range){whole.begin + length * part / parts,
                      whole.begin + length * (part + 1) / parts};
}

static int part_holding(topk_range ranks, int parts, int rank) {
  int part = 0;
  while (part_of(ranks, parts, part).end <= rank)
    part++;
  return part;
}

/* Returns the rank at the sender's position in another part. If that part is one rank shorter, the
 * position wraps round. */
static int receiver_of(topk_range ranks, int parts, int sender, int part) {
  const topk_range from = part_of(ranks, parts, part_holding(ranks, parts, sender));
  const topk_range to = part_of(ranks, parts, part);
  return (int)(to.begin + (sender - from.begin) % topk_range_length(to));
}

int topk_plan_rounds(int rank, int ranks, int root, int64_t selections,
                     topk_round rounds[TOPK_MAX_ROUNDS]) {
  topk_range together = {0, ranks};
  topk_range shared = {0, selections};
  int count = 0;
  for (int collector = root; topk_range_length(together) > 1; count++) {
    const int parts = parts_for(topk_range_length(together));
    topk_round *round = &rounds[count];
    *round = (topk_round){parts, part_holding(together, parts, rank), .collector = collector};
    const topk_range own = part_of(together, parts, round->own_part);
    for (int part = 0; part < parts; part++) {
      const topk_range other = part_of(together, parts, part);
      round->selections[part] = part_of(shared, parts, part);
      round->receivers[part] = receiver_of(together, parts, rank, part);
      for (int64_t sender = other.begin + rank - own.begin; sender < other.end;
           sender += topk_range_length(own))
        round->senders[round->sender_count++] = (int)sender;
    }
    if (collector != TOPK_MPI_ALL)
      collector = receiver_of(together, parts, collector, round->own_part);
    together = own;
    shared = round->selections[round->own_part];
  }
  return count;
}
