// Every constant that was found by measuring, on an H100. `gpu_bench --sweep` times both sides of
// those that choose between kernels.
#ifndef TOPK_TUNING_CUH
#define TOPK_TUNING_CUH

#include <cstdint>

namespace topk::tuning {

// Which kernel takes a shape (select.cu).

// The longest rows for the lanes kernel, by k. Items of two words make it slower.
constexpr int64_t MAX_LANES_ROW_BYTES = 1536;
constexpr int64_t MAX_LANES_ROW_BYTES_UP_TO_K_4 = 2048;
constexpr int64_t MAX_LANES_ROW_BYTES_OF_WIDE_ITEMS_PAST_K_16 = 768;
// Past this, the whole GPU sorts lists faster than a block each.
constexpr int64_t MAX_FILTER_K = 32768;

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
// Reading a strided piece again is so much more work than a contiguous one.
constexpr int64_t STRIDED_COST = 4;
// A cluster's barriers pay only for so many tiles, in the row and in each of its blocks.
constexpr int64_t MAX_TILES_WITHOUT_CLUSTER = 33;
constexpr int64_t MIN_TILES_IN_CLUSTER = 8;
// The largest clusters start slowly, which only a long list repays.
constexpr int64_t USUAL_CLUSTER_BLOCKS = 8;
constexpr int64_t MAX_K_OF_USUAL_CLUSTER = 1024;
// The first blocks of a multiprocessor start so far apart.
constexpr int64_t STAGGER_NS_A_TILE = 48;
constexpr int64_t MAX_STAGGER_NS = 6144;

// When a kernel of its own makes the first pass (filter_plan.cu, chunks.cu).

// Past so many tiles for each block of a cluster.
constexpr int64_t MAX_TILES_ON_IDLE_GPU = 65;
constexpr int64_t MAX_TILES_ON_FULL_GPU = 2049;
// And for so few rows with so short a list, past MAX_TILES_ON_IDLE_GPU in all.
constexpr int64_t FEW_ROWS = 4;
constexpr int64_t SHORT_LIST = 128;
constexpr int MAX_CHUNK_TILES_SHIFT = 7;
// Writing and searching so many maxima costs as much as reading one piece again.
constexpr int64_t WRITTEN_GROUPS_A_PIECE = 8;

// Thresholds (filter_plan.cu, block/sample.cuh, winners.cu).

// In a row with more columns for each of k, a second pass costs less than a sample. A sample
// costs more in a cluster, and where options or doubles leave it no registers.
constexpr int64_t MAX_SAMPLED_COLUMNS_A_RANK = 3072;
constexpr int64_t MAX_SAMPLED_COLUMNS_A_RANK_IF_SLOW = 1024;
// The margin of a sample's rank, in standard deviations, for a block and for the whole GPU.
constexpr float SAMPLE_DEVIATIONS = 2.5;
constexpr float WINNERS_DEVIATIONS = 4;
// Room for candidates, as a multiple of those expected in a block, and of k in the whole GPU.
constexpr double CANDIDATES_A_RANK = 1.15;
constexpr int64_t CANDIDATES_A_WINNER = 3;
// The maxima that make a threshold tight: 32 of them up to this rank, and then so many a rank.
constexpr unsigned MAX_RANK_AMONG_LANES = 16;
constexpr unsigned THREADS_A_RANK = 4;
constexpr unsigned MAXIMA_A_RANK = 6;
constexpr int64_t STRIDED_MAXIMA_A_RANK_TIMES_2 = 5;
// Groups grow until they are few, or so many a rank, and fit in so much shared memory.
constexpr int64_t FEW_GROUPS = 1024;
constexpr int64_t GROUPS_A_RANK = 128;
constexpr int64_t MAX_GROUPS_BYTES = 33 << 10;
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

// The argmax kernel (argmax.cu).

// Several blocks take a row of more tiles, and are half as large up to so many.
constexpr int64_t MAX_ARGMAX_TILES_OF_ONE_BLOCK = 16;
constexpr int64_t MAX_ARGMAX_TILES_OF_SMALL_BLOCKS = 256;

} // namespace topk::tuning

#endif
