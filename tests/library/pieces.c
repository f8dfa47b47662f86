#include "grid.h"
#include "trial.h"

enum { MAX_PIECES = 16, PARTIALS = 3 };

static topk_input piece_of(const topk_input *input, int64_t begin, int64_t end) {
  topk_input piece = *input;
  piece.data = (const char *)input->data + begin * input->inner * topk_type_size(input->type);
  piece.columns = end - begin;
  piece.first_column += begin;
  piece.column_ids = input->column_ids ? input->column_ids + begin : NULL;
  return piece;
}

/* Some pieces are empty, some shorter than k, and some long. */
static void cut_and_shuffle(const topk_input *input, int count, topk_input *pieces,
                            topk_block *blocks, uint64_t *seed) {
  const int dimension = input->block ? (int)random_below(seed, input->block->dimensions) : 0;
  const int64_t length = input->block ? input->block->shape[dimension] : input->columns;
  for (int64_t i = 0, begin = 0; i < count; i++) {
    const int64_t left = length - begin;
    const int64_t longest = topk_min(left, one_in(seed, 3) ? 4 : 2 * left / (count - i) + 1);
    const int64_t end = begin + (i == count - 1 ? left : random_below(seed, longest + 1));
    const int64_t other = random_below(seed, i + 1);
    pieces[i] = input->block ? cut_block(input, dimension, begin, end, &blocks[i])
                             : piece_of(input, begin, end);
    const topk_input moved = pieces[other];
    pieces[other] = pieces[i];
    pieces[i] = moved;
    begin = end;
  }
}

static topk_status feed(const trial *call, const topk_input *input, topk_partial **partials,
                        const topk_output *output) {
  uint64_t seed = call->seed * 5;
  topk_input pieces[MAX_PIECES];
  topk_block blocks[MAX_PIECES];
  CHECK(call->pieces > 0 && call->pieces <= MAX_PIECES, "%d pieces", call->pieces);
  cut_and_shuffle(input, call->pieces, pieces, blocks, &seed);
  if (one_in(&seed, 3)) {
    TOPK_TRY(topk_partial_add(partials[0], &pieces[0]));
    TOPK_TRY(topk_partial_reset(partials[0]));
  }
  const int64_t used = 1 + random_below(&seed, PARTIALS);
  for (int i = 0; i < call->pieces; i++)
    TOPK_TRY(topk_partial_add(partials[random_below(&seed, used)], &pieces[i]));
  const int64_t last = random_below(&seed, PARTIALS);
  topk_partial *middle = partials[(last + 1) % PARTIALS];
  TOPK_TRY(topk_partial_merge(one_in(&seed, 2) ? middle : partials[last],
                              partials[(last + 2) % PARTIALS]));
  TOPK_TRY(topk_partial_merge(partials[last], middle));
  return topk_partial_finish(partials[last], output);
}

topk_status select_in_pieces(topk_context *context, const trial *call, const topk_input *input,
                             const topk_options *options, const topk_output *output) {
  topk_partial *partials[PARTIALS] = {0};
  topk_status status = TOPK_OK;
  for (int i = 0; i < PARTIALS && status == TOPK_OK; i++)
    status = topk_partial_create(context, &partials[i], input, options, call->wanted);
  if (status == TOPK_OK)
    status = feed(call, input, partials, output);
  if (status == TOPK_OK)
    status = topk_synchronize(context);
  for (int i = 0; i < PARTIALS; i++)
    topk_partial_destroy(partials[i]);
  return status;
}
