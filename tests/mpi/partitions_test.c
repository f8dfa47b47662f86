/* Seeded cases, cut among the ranks in uneven and empty parts, against the oracle.
 * usage: partitions_test staging|cuda CASES RANKS...
 * In each case a rank uses the named back end or the CPU, and host or device memory. */
#include "library/grid.h"
#include "library/trial.h"
#include "ranks.h"

typedef enum dealing { SLABS, SCATTERED_IDS, PARTIALS, BLOCKS, DEALINGS } dealing;

enum { SEEDS_PER_RANK_COUNT = 100000 };

test_suite suite;

/* This is one rank's side of a case. */
typedef struct share {
  MPI_Comm comm;
  int root;
  dealing way;
  topk_context *context;
  uint64_t seed; /* this rank's own */
  const trial *call;
  const trial_data *data;
  int *owners; /* of each column */
} share;

static shape draw_shape(uint64_t *seed) {
  static const shape limits[] = {{3, 6, 6, 1},   {5, 300, 20, 1}, {2, 400, 400, 1},
                                 {60, 40, 9, 1}, {2, 12, 4, 90},  {1, 5000, 70, 1}};
  const shape most = PICK(seed, limits);
  return (shape){.rows = 1 + random_below(seed, most.rows),
                 .columns = 1 + random_below(seed, most.columns),
                 .k = 1 + random_below(seed, most.k),
                 .inner = 1 + random_below(seed, most.inner)};
}

/* Slabs lie in any order of the ranks, and otherwise a rank may own many runs. Some own nothing. */
static int *draw_owners(dealing way, int64_t columns, int ranks, uint64_t *seed) {
  int *owners = must_allocate(columns * (int64_t)sizeof *owners);
  const int64_t first = random_below(seed, ranks);
  const int64_t step = one_in(seed, 2) ? 1 : ranks - 1;
  const int64_t used = one_in(seed, 2) ? ranks : 1 + random_below(seed, ranks);
  for (int64_t run = 0, column = 0; column < columns; run++) {
    int64_t length = random_below(seed, one_in(seed, 3) ? 3 : 2 * columns / used + 1);
    if (way != SLABS)
      length /= 3, length += one_in(seed, 2);
    else if (run == used - 1)
      length = columns;
    const int owner =
        (int)((first + step * (way == SLABS ? run : random_below(seed, used))) % ranks);
    for (; length > 0 && column < columns; length--)
      owners[column++] = owner;
  }
  return owners;
}

/* Returns the next run of this rank's columns from *column on, which is empty if there is none. */
static topk_input next_piece(const share *my, const topk_input *whole, int64_t *column) {
  const int rank = rank_in(my->comm);
  while (*column < whole->columns && my->owners[*column] != rank)
    ++*column;
  const int64_t begin = *column;
  while (*column < whole->columns && my->owners[*column] == rank)
    ++*column;
  topk_input piece = {.type = whole->type, .rows = whole->rows, .inner = whole->inner};
  if (*column > begin) {
    piece = *whole;
    piece.data = (const char *)whole->data + begin * whole->inner * topk_type_size(whole->type);
    piece.columns = *column - begin;
    piece.first_column += begin;
    piece.column_ids = whole->column_ids ? whole->column_ids + begin : NULL;
  }
  return piece;
}

static topk_status finish_pieces(const share *my, const topk_input *whole,
                                 const topk_options *options, const topk_output *output) {
  topk_partial *partial;
  CHECK_OK(my->context,
           topk_partial_create(my->context, &partial, whole, options, my->call->wanted));
  for (int64_t column = 0; column < whole->columns;) {
    const topk_input piece = next_piece(my, whole, &column);
    CHECK_OK(my->context, topk_partial_add(partial, &piece));
  }
  const topk_status status = topk_mpi_finish(partial, my->comm, my->root, output);
  topk_partial_destroy(partial);
  return status;
}

static topk_status call_library(const share *my, topk_input input, const topk_options *options,
                                const topk_output *output) {
  if (my->way == PARTIALS)
    return finish_pieces(my, &input, options, output);
  int64_t column = 0;
  if (my->way == SLABS)
    input = next_piece(my, &input, &column);
  topk_block part;
  if (input.block) {
    const int dimension = (int)(my->call->seed % (uint64_t)input.block->dimensions);
    const int64_t extent = input.block->shape[dimension], ranks = size_of(my->comm);
    const int64_t place = ranks - 1 - rank_in(my->comm);
    input =
        cut_block(&input, dimension, extent * place / ranks, extent * (place + 1) / ranks, &part);
  }
  if (output && !(my->call->wanted & ~(unsigned)(TOPK_WANT_ARGMAX | TOPK_WANT_ARGMAX_VALUE)))
    return topk_mpi_argmax(my->context, my->comm, my->root, &input, options, output->argmax,
                           output->argmax_value);
  return topk_mpi_select(my->context, my->comm, my->root, &input, options, output);
}

/* With scattered ids, every rank passes whole rows, and the other ranks' columns are its ghosts. */
static array place_ids(const share *my, bool on_device) {
  const topk_input *whole = &my->data->input;
  if (my->way != SCATTERED_IDS)
    return input_array(my->context, on_device, whole->column_ids, whole->columns * 8, 0);
  int64_t *ids = must_allocate(whole->columns * 8);
  for (int64_t column = 0; column < whole->columns; column++) {
    const int64_t id = whole->column_ids ? whole->column_ids[column] : whole->first_column + column;
    ids[column] = my->owners[column] == rank_in(my->comm) ? id : -1;
  }
  const array placed = input_array(my->context, on_device, ids, whole->columns * 8, 0);
  free(ids);
  return placed;
}

static topk_status place_and_call(share *my, const topk_output *output) {
  const trial_data *data = my->data;
  const int64_t real_size = topk_type_size(topk_real_type(data->input.type));
  const bool on_device = one_in(&my->seed, 2);
  array inputs[6];
  topk_input input = data->input;
  inputs[0] = place_data(my->context, on_device, data, my->call->offset, &input);
  inputs[1] = place_ids(my, on_device && one_in(&my->seed, 2));
  inputs[2] = input_array(my->context, one_in(&my->seed, 2), data->options.targets,
                          data->selections * 8, 0);
  inputs[3] = input_array(my->context, one_in(&my->seed, 2), data->options.target_values,
                          data->selections * real_size, 0);
  inputs[4] = input_array(my->context, one_in(&my->seed, 2), data->options.lengths,
                          data->selections * 8, 0);
  inputs[5] = input_array(my->context, one_in(&my->seed, 2), data->options.uniforms,
                          data->selections * real_size, 0);
  topk_options options = data->options;
  input.column_ids = input.block ? NULL : inputs[1].pointer;
  options.targets = inputs[2].pointer;
  options.target_values = inputs[3].pointer;
  options.lengths = inputs[4].pointer;
  options.uniforms = inputs[5].pointer;
  const topk_status status = call_library(my, input, &options, output);
  for (int i = 0; i < COUNT_OF(inputs); i++)
    free_array(&inputs[i]);
  return status;
}

/* On a root, the output must have the first root's bits. Elsewhere it must be untouched. */
static void check_bits(const share *my, const array *output, int field) {
  unsigned char *expected = must_allocate(output->bytes);
  if (my->root == TOPK_MPI_ALL || my->root == rank_in(my->comm))
    memcpy(expected, output->host, (size_t)output->bytes);
  else
    memset(expected, POISON, (size_t)output->bytes);
  if (my->root == TOPK_MPI_ALL)
    MPI_Bcast(expected, (int)output->bytes, MPI_BYTE, 0, my->comm);
  if (memcmp(expected, output->host, (size_t)output->bytes) != 0)
    fail_case("%s has the wrong bits on rank %d", topk_output_name(field), rank_in(my->comm));
  free(expected);
}

static void check_share(share *my) {
  const trial_data *data = my->data;
  const topk_query query = {.type = data->input.type, .k = data->options.k};
  const bool is_root = my->root == TOPK_MPI_ALL || my->root == rank_in(my->comm);
  array outputs[TOPK_OUTPUT_COUNT] = {0};
  topk_output placed = {0};
  topk_output fetched = {0};
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const int64_t bytes = data->selections * topk_output_length(&query, field) *
                          topk_output_element_size(&query, field);
    if (my->call->wanted >> field & 1)
      outputs[field] = output_array(my->context, one_in(&my->seed, 2), NULL, bytes, 0);
    topk_output_set(&placed, field, outputs[field].pointer);
    topk_output_set(&fetched, field, outputs[field].host);
  }
  const topk_status status = place_and_call(my, is_root || one_in(&my->seed, 2) ? &placed : NULL);
  check_shared(my->comm, my->context, status);
  if (data->bad_targets == 0)
    succeeded(my->context, status);
  else if (status != TOPK_ERROR_ARGUMENT || !strstr(topk_last_error(my->context), "is not among"))
    fail_case("a bad target gave status %d", status);
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    if (outputs[field].host) {
      fetch_array(&outputs[field], topk_output_name(field));
      check_bits(my, &outputs[field], field);
    }
  }
  mismatch wrong;
  if (is_root && !oracle_check(&data->input, &data->options, &fetched, 0, &wrong))
    fail_case("%s", wrong.text);
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    free_array(&outputs[field]);
}

static void run_case(MPI_Comm comm, const rig *rigs) {
  static const char *const names[DEALINGS] = {"slabs", "scattered ids", "partials", "blocks"};
  const int ranks = size_of(comm);
  uint64_t seed = suite.next_seed * 7;
  const topk_type type = (topk_type)(TOPK_F32 + random_below(&seed, 4));
  trial call = random_trial(type, draw_shape(&seed));
  share my = {.comm = comm, .call = &call, .seed = seed + (uint64_t)rank_in(comm)};
  my.way = (dealing)random_below(&seed, DEALINGS);
  my.way = my.way == BLOCKS && call.input.inner > 1 ? SCATTERED_IDS : my.way;
  call.is_block = my.way == BLOCKS;
  my.root = one_in(&seed, 3) ? TOPK_MPI_ALL : (int)random_below(&seed, ranks);
  my.owners = draw_owners(my.way, call.input.columns, ranks, &seed);
  call.pieces = my.way == PARTIALS;
  call.options.k = call.wanted & TOPK_WANT_WITH_K ? call.options.k : 1;
  trial_data data = make_trial_data(&call);
  my.data = &data;
  const rig *on = &rigs[one_in(&my.seed, 3)];
  my.context = on->context;
  begin_case(on, "seed %" PRIu64 ": rank %d of %d, root %d", call.seed, rank_in(comm), ranks,
             my.root);
  CHECK_OK(my.context,
           topk_set_memory(my.context, one_in(&my.seed, ranks + 1) ? 1 << 16 : 1 << 30));
  check_share(&my);
  end_case(names[my.way]);
  free_trial_data(&data);
  free(my.owners);
}

static bool has_gpu(void) {
  int count = 0;
  return topk_cuda_backend()->count_devices(&count) == TOPK_OK && count > 0;
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "--has-gpu") == 0)
    return has_gpu() ? EXIT_SUCCESS : EXIT_SKIP;
  CHECK(argc > 3, "usage: partitions_test staging|cuda CASES RANKS...");
  MPI_Init(&argc, &argv);
  const bool on_gpu = strcmp(argv[1], "cuda") == 0;
  rig rigs[] = {{.name = argv[1]}, {.name = "cpu", .context = cpu_context()}};
  CHECK_OK(NULL, topk_open(&rigs[0].context, on_gpu ? topk_cuda_backend() : staging_backend(), 0));
  if (on_gpu)
    keep_device_arrays();
  for (int i = 3; i < argc; i++) {
    const int ranks = (int)strtol(argv[i], NULL, 10);
    CHECK(ranks > 0 && ranks <= size_of(MPI_COMM_WORLD), "%d ranks", ranks);
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) < ranks ? 0 : MPI_UNDEFINED, 0, &comm);
    if (comm == MPI_COMM_NULL)
      continue;
    suite.next_seed = (uint64_t)ranks * SEEDS_PER_RANK_COUNT;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
      run_case(comm, rigs);
    MPI_Comm_free(&comm);
  }
  release_kept_arrays(rigs[0].context);
  for (int i = 0; i < COUNT_OF(rigs); i++)
    topk_destroy(rigs[i].context);
  MPI_Finalize();
  return report();
}
