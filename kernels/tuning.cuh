// Every constant that was found by measuring, on an H100. `gpu_bench --sweep` times both sides of
// those that choose between kernels.
#ifndef TOPK_TUNING_CUH
#define TOPK_TUNING_CUH

#include <cstdint>

namespace topk::tuning {

constexpr int64_t MAX_FILTER_K = 32768;
constexpr int64_t MAX_SHORT_ROW_BYTES = 32 << 10;
constexpr int64_t MAX_TILES_WITHOUT_CLUSTER = 33;
constexpr int64_t MIN_TILES_IN_CLUSTER = 8;
constexpr int64_t MAX_TILES_ON_IDLE_GPU = 65;
constexpr int64_t MAX_TILES_ON_FULL_GPU = 2049;
constexpr int64_t TILES_A_WARP = 8;
constexpr int64_t USUAL_THREADS = 256;
constexpr int MAX_CHUNK_TILES_SHIFT = 7;
constexpr int64_t FEW_GROUPS = 1024;
constexpr int64_t GROUPS_A_RANK = 128;
constexpr int64_t WRITTEN_GROUPS_A_PIECE = 16;
constexpr int64_t MAX_GROUPS_BYTES = 33 << 10;
constexpr unsigned MAX_RANK_AMONG_LANES = 16;
constexpr unsigned THREADS_A_RANK = 4;
constexpr unsigned MAXIMA_A_RANK = 6;
constexpr int64_t MAX_SAMPLED_BYTES_A_RANK = 2048;
constexpr int64_t RANKS_A_THREAD = 4;
constexpr float SAMPLE_DEVIATIONS = 2.5;
constexpr int64_t STRIDED_MAXIMA_A_RANK_TIMES_2 = 5;
constexpr double CANDIDATES_A_RANK = 1.15;
constexpr int LIKELY_OCTAVES = 4;
constexpr unsigned COMPARISONS_A_THREAD = 56;
constexpr unsigned CROWDED_BIN = 40;
constexpr unsigned CROWDED_EQUALISED_BIN = 160;
constexpr float WINNERS_DEVIATIONS = 4;
constexpr int64_t CANDIDATES_A_WINNER = 3;

} // namespace topk::tuning

#endif
