/* Follows the rounds of up to 4,100 ranks on paper, and counts each rank's partners and memory. */
#include <inttypes.h>

#include "check.h"
#include "rounds.h"

typedef struct plan {
  int count;
  topk_round rounds[TOPK_MAX_ROUNDS];
} plan;

static bool holds(topk_range range, int64_t selection) {
  return range.begin <= selection && selection < range.end;
}

static int part_with(const topk_round *round, int64_t selection) {
  for (int part = 0; part < round->parts; part++)
    if (holds(round->selections[part], selection))
      return part;
  return -1;
}

/* Counts, for each rank, the times that its record of the selection reaches this rank's merge. */
static void count_leaves(const plan *plans, int rank, int rounds, int64_t selection, int *times) {
  if (rounds == 0) {
    times[rank]++;
    return;
  }
  const topk_round *round = &plans[rank].rounds[rounds - 1];
  CHECK(part_with(round, selection) == round->own_part, "rank %d lacks a selection", rank);
  for (int i = 0; i < round->sender_count; i++) {
    const int sender = round->senders[i];
    CHECK(plans[sender].rounds[rounds - 1].receivers[round->own_part] == rank,
          "%d waits for %d in vain", rank, sender);
    count_leaves(plans, sender, rounds - 1, selection, times);
  }
}

/* The root's requests for outputs lead to the selection's owner, which has merged all ranks. */
static void check_selection(const plan *plans, int ranks, int root, int64_t selection) {
  int rank = root;
  for (int number = 0; number < plans[rank].count; number++) {
    const topk_round *round = &plans[rank].rounds[number];
    const int next = round->receivers[part_with(round, selection)];
    CHECK(round->collector == rank && plans[next].rounds[number].collector == rank, "rank %d",
          rank);
    rank = next;
  }
  int *times = calloc((size_t)ranks, sizeof *times);
  CHECK(times, "out of memory");
  count_leaves(plans, rank, plans[rank].count, selection, times);
  for (int i = 0; i < ranks; i++)
    CHECK(times[i] == 1, "rank %d of %d is merged %d times", i, ranks, times[i]);
  free(times);
}

static void check_plans(int ranks, int64_t selections, bool prints) {
  plan *plans = malloc((size_t)ranks * sizeof *plans);
  CHECK(plans, "out of memory");
  const int root = (int)(selections % ranks);
  int most_partners = 0, depth = 0;
  int64_t most_received = 0;
  while (1 << depth < ranks)
    depth++;
  for (int rank = 0; rank < ranks; rank++) {
    plan *own = &plans[rank];
    own->count = topk_plan_rounds(rank, ranks, root, selections, own->rounds);
    int partners = 0;
    for (const topk_round *round = own->rounds; round < own->rounds + own->count; round++) {
      for (int i = 0; i < round->sender_count; i++) {
        int part = 0;
        while (part < round->parts && round->receivers[part] != round->senders[i])
          part++;
        partners += part == round->parts;
      }
      partners += round->parts - 1;
      most_received =
          topk_max(most_received, (round->sender_count - 1) *
                                      topk_range_length(round->selections[round->own_part]));
    }
    most_partners = partners > most_partners ? partners : most_partners;
  }
  CHECK(most_partners <= 5 * depth, "%d ranks: %d partners", ranks, most_partners);
  CHECK(most_received <= 2 * selections + TOPK_MAX_SENDERS, "%d ranks: %" PRId64, ranks,
        most_received);
  for (int64_t selection = 0; selection < selections; selection += 1 + selections / 7)
    check_selection(plans, ranks, root, selection);
  if (prints)
    printf("%4d ranks: %d rounds, at most %d partners, and %" PRId64 " of %" PRId64
           " records received at once\n",
           ranks, plans[0].count, most_partners, most_received, selections);
  free(plans);
}

int main(void) {
  static const int64_t selections[] = {1, 3, 100, 4096};
  for (int ranks = 1; ranks <= 4100; ranks += 1 + ranks / 130 * 37)
    for (int i = 0; i < COUNT_OF(selections); i++)
      check_plans(ranks, selections[i], false);
  for (int ranks = 2; ranks <= 4096; ranks *= 2)
    check_plans(ranks, 4096, true);
  return EXIT_SUCCESS;
}
