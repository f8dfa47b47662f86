// Every constant that was found by measuring, on an H100. `gpu_bench --sweep` times both sides of
// the limits between kernels.
#ifndef TOPK_TUNING_CUH
#define TOPK_TUNING_CUH

#include <cstdint>

namespace topk::tuning {

// Which kernel takes a shape (select.cu).

// The longest rows for the lanes kernel up to each k, if they consist of whole vectors and if not.
struct LanesLimit {
  int64_t k;
  int64_t bytes[2];
  int64_t bytes_of_16_bits[2];
};
constexpr LanesLimit LANES_LIMITS[] = {
    {1, {4096, 3072}, {3584, 3328}},  {4, {2048, 3072}, {1792, 3328}},
    {12, {1664, 2560}, {1792, 3072}}, {16, {1408, 1664}, {1664, 2304}},
    {24, {1024, 1152}, {1152, 1408}}, {32, {896, 960}, {1024, 1152}}};
// Lanes are slow to merge longer lists of wider items, so those need rows enough that few lanes
// share one: a row on each multiprocessor for so many of columns times k.
constexpr int64_t MAX_LANES_K_OF_ANY_ROWS = 4;
constexpr int64_t LANES_COLUMNS_TIMES_K_A_ROW = 24;
constexpr int64_t MAX_LANES_INNER_COLUMNS_TIMES_K = 96 << 10;
// With fewer rows than this, a call takes as long as one of them.
constexpr int64_t FEW_ROWS_A_MULTIPROCESSOR = 16;
// The most for the warps kernel, with many rows and with few. Many rows that do not consist of
// whole vectors may have twice as much.
constexpr int64_t MAX_WARPS_COLUMNS_TIMES_K[] = {60 << 10, 26 << 10};
constexpr int64_t MAX_WARPS_COLUMNS_TIMES_K_OF_16_BITS[] = {200 << 10, 46 << 10};
// Its longest rows.
constexpr int64_t MAX_WARPS_ROW_BYTES_OF_SHORT_LISTS = 1536;
constexpr int64_t MAX_WARPS_ROW_BYTES = 3584;
// The whole GPU sorts longer lists faster than a block each. But it reads the input more slowly, so
// the limit rises by one for so many values, in as many rows as blocks take at once.
struct FilterLimit {
  int64_t k;
  int64_t values_a_rank;
};
constexpr FilterLimit FILTER_LIMIT_OF_16_BITS = {16384, 2048};
constexpr FilterLimit FILTER_LIMIT_OF_FLOATS = {28672, 4096};
constexpr FilterLimit FILTER_LIMIT_OF_DOUBLES_OR_GATHERING = {28672, 256};
constexpr int64_t FILTERED_ROWS_A_MULTIPROCESSOR = 2;
constexpr int64_t MAX_FILTER_K = 65536;

// The filter kernel's blocks (filter_plan.cu).

// Starting a longer row at a cache line repays the vectors that this adds.
constexpr int64_t MAX_SHORT_ROW_BYTES = 32 << 10;
// A block has a warp for so many tiles and a thread for so many of k, up to the usual size.
constexpr int64_t TILES_A_WARP = 8;
constexpr int64_t RANKS_A_THREAD = 4;
constexpr int64_t USUAL_THREADS = 256;
// Where blocks are few, they have so many threads, or twice as many if they have many tiles.
constexpr int64_t THREADS_OF_FEW_BLOCKS = 512;
constexpr int64_t MANY_TILES = 128;
// A cluster's barriers pay only for so many tiles, in the row and in each of its blocks.
constexpr int64_t MAX_TILES_WITHOUT_CLUSTER = 33;
constexpr int64_t MIN_TILES_IN_CLUSTER = 8;
// The largest clusters start slowly, which only a long list repays.
constexpr int64_t USUAL_CLUSTER_BLOCKS = 8;
constexpr int64_t MAX_K_OF_USUAL_CLUSTER = 1024;
// The first blocks of a multiprocessor start so far apart.
constexpr int64_t STAGGER_NS_A_TILE = 48;
constexpr int64_t MAX_STAGGER_NS = 3072;

// When a kernel of its own makes the first pass (filter_plan.cu, chunks.cu).

// Past so many tiles for each block of a cluster.
constexpr int64_t MAX_TILES_ON_IDLE_GPU = 65;
constexpr int64_t MAX_TILES_ON_FULL_GPU = 2049;
// And for so few rows with so short a list, past MAX_TILES_ON_IDLE_GPU in all.
constexpr int64_t FEW_ROWS = 4;
constexpr int64_t SHORT_LIST = 128;
// Up to so many tiles, such a list is found sooner from groups than from an estimate.
constexpr int64_t MAX_TILES_WITHOUT_ESTIMATE = 4097;
// A chunk has at most 2^this tiles, or as many bytes with its ids.
constexpr int MAX_CHUNK_TILES_SHIFT = 7;
// On average it has no more of the best k than this, so that its block can hold them.
constexpr int64_t WINNERS_A_CHUNK = 256;
// Along an inner axis, chunks are small enough to give a multiprocessor so many.
constexpr int64_t STRIDED_CHUNKS_A_MULTIPROCESSOR = 8192;
// Writing and searching so many maxima costs as much as reading one piece again.
constexpr int64_t WRITTEN_GROUPS_A_PIECE = 8;

// Thresholds (filter_plan.cu, block/sample.cuh, winners.cu).

// In a row with more columns for each of k, a second pass costs less than a sample. A sample
// costs more in a cluster, and where options or doubles leave it no registers.
constexpr int64_t MAX_SAMPLED_COLUMNS_A_RANK = 3072;
constexpr int64_t MAX_SAMPLED_COLUMNS_A_RANK_IF_SLOW = 1024;
// A warp with so many tiles reads them from the first, although it has sampled later ones.
constexpr unsigned MIN_TILES_A_WARP_TO_START_OVER = 16;
// A sample with so many of the best k need be no larger.
constexpr int64_t AMPLE_SAMPLE_RANK = 256;
// The margin of a sample's rank, in standard deviations, for a block and for the whole GPU.
constexpr float SAMPLE_DEVIATIONS = 2.5;
constexpr float WINNERS_DEVIATIONS = 4;
// A wrong estimate costs far more. More blocks take its sample while it would let so many pass
// beyond k.
constexpr float ESTIMATE_DEVIATIONS = 4.5;
constexpr int64_t MAX_SPARE_CANDIDATES = 6000;
// Along an inner axis, the sample is at most this fraction of the row.
constexpr int64_t COLUMNS_A_STRIDED_SAMPLE = 6;
// Room for candidates, as a multiple of those expected in a block, and of k in the whole GPU.
constexpr double CANDIDATES_A_RANK = 1.15;
constexpr int64_t CANDIDATES_A_WINNER = 3;
// Outside a cluster, tight room in shared memory overflows too often in a row with more bytes for
// each of k.
constexpr int64_t MAX_TIGHT_ROW_BYTES_A_RANK = 96;
// The maxima that make a threshold tight: 32 of them up to this rank, and then so many a rank.
constexpr unsigned MAX_RANK_AMONG_LANES = 16;
constexpr unsigned THREADS_A_RANK = 4;
constexpr unsigned MAXIMA_A_RANK = 6;
constexpr int64_t STRIDED_MAXIMA_A_RANK_TIMES_2 = 5;
// Groups grow until they are few, or so many a rank, and fit in so much shared memory.
constexpr int64_t FEW_GROUPS = 1024;
constexpr int64_t GROUPS_A_RANK = 128;
constexpr int64_t MAX_GROUPS_BYTES = 33 << 10;
// Further steps would part only values that are very close.
constexpr int MAX_BISECTIONS_OF_SCORES = 9;
// A radix select starts with the values within so many powers of two of the maximum.
constexpr int LIKELY_OCTAVES = 4;

// A block's sort (block/sort.cuh).

// It counts ranks up to so many comparisons, and otherwise uses bins that hold no more than this.
constexpr unsigned COMPARISONS_A_THREAD = 56;
constexpr unsigned CROWDED_BIN = 40;
constexpr unsigned CROWDED_EQUALISED_BIN = 160;

// The lanes kernel (lanes.cu).

// A lane takes so many batches, unless more lanes are needed to give a multiprocessor its threads.
constexpr int64_t BATCHES_A_LANE = 32;
constexpr int64_t LANES_A_MULTIPROCESSOR = 512;
// If that takes more lanes a row than this, half as many do better, since their lists merge sooner.
constexpr int64_t FEW_LANES = 4;

// The unsorted kernel (unsorted.cu).

// It takes rows with at most so many columns for each of k. Large blocks leave a full GPU idle at
// their barriers, so they take fewer.
constexpr int64_t MAX_UNSORTED_COLUMNS_A_RANK = 16;
constexpr int64_t MAX_UNSORTED_COLUMNS_A_RANK_IN_LARGE_BLOCKS = 8;

// The product kernel (product.cu).

// Floors pay only in rows with so many columns for each of k, counted as at least the least rank,
// and where they have time to rise.
constexpr int64_t MIN_PRODUCT_COLUMNS_A_RANK = 512;
constexpr int64_t MIN_PRODUCT_RANK = 16;
constexpr int64_t MIN_PARTS_A_MULTIPROCESSOR = 3;
// In deeper layers with many rows, cuBLAS gains more on the arithmetic than it loses on x.
constexpr int64_t MAX_PRODUCT_DEPTH = 2560;
constexpr unsigned PARTS_ACROSS_A_BAND = 16;
// Floors are raised during each of a block's first parts, and then during one in so many.
constexpr unsigned FIRST_PARTS = 8;
constexpr unsigned PARTS_A_RAISE = 4;

// The argmax kernel (argmax.cu).

// Several blocks take a row of more tiles, and are half as large up to so many.
constexpr int64_t MAX_ARGMAX_TILES_OF_ONE_BLOCK = 16;
constexpr int64_t MAX_ARGMAX_TILES_OF_SMALL_BLOCKS = 256;

} // namespace topk::tuning

#endif
