// These classes wrap Hopper's tensor cores, and the bulk copies that feed them. They need the
// sm_90a target.
#ifndef TOPK_LINEAR_TENSOR_CORES_CUH
#define TOPK_LINEAR_TENSOR_CORES_CUH

#include <cuda.h>

#include "base/device.cuh"

namespace topk::block {

// One bulk copy brings a box, which has 64 elements from each of some lines of a matrix. The copy
// swizzles the lines in eights.
constexpr int BOX_DEPTH = 64;
constexpr int BOX_LINE_BYTES = 2 * BOX_DEPTH;
constexpr int BOX_ALIGNMENT = 8 * BOX_LINE_BYTES;

// Four warps multiply together, and each gets 16 rows.
constexpr int WARPGROUP_THREADS = 128;
constexpr int WARPGROUP_ROWS = 64;
constexpr int WARPGROUP_COLUMNS = 256;

// A barrier lies in shared memory. Its phase ends when all threads and all expected bytes have
// arrived.
class Barrier {
public:
  __device__ __forceinline__ void start(unsigned arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;" ::"r"(address()),
                 "r"(arrivals)
                 : "memory");
  }

  __device__ __forceinline__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  __device__ __forceinline__ void arrive_expecting(unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes)
                 : "memory");
  }

  // Waits for the end of the current phase or the one before it. Phase -1 is over from the start.
  __device__ __forceinline__ void wait(unsigned phase) const {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1;"
                 "@!p bra again; }" ::"r"(address()),
                 "r"(phase % 2)
                 : "memory");
  }

  // Copies a box to shared memory. Elements outside the matrix arrive as zeros. A box that is read
  // once is the first to leave the L2 cache. Other boxes get no cache policy, since even the normal
  // one makes those zeros slow.
  __device__ __forceinline__ void copy_box(unsigned to, const CUtensorMap &matrix,
                                           unsigned first_line, unsigned first_element,
                                           bool is_read_once) {
#define TOPK_COPY_BOX "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
    if (is_read_once)
      asm volatile("{ .reg .b64 p; createpolicy.fractional.L2::evict_first.b64 p;" TOPK_COPY_BOX
                   ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], p; }" ::"r"(to),
                   "l"(&matrix), "r"(first_element), "r"(first_line), "r"(address())
                   : "memory");
    else
      asm volatile(TOPK_COPY_BOX " [%0], [%1, {%2, %3}], [%4];" ::"r"(to), "l"(&matrix),
                   "r"(first_element), "r"(first_line), "r"(address())
                   : "memory");
  }

private:
  unsigned long long state_;

  __device__ __forceinline__ unsigned address() const { return shared_address(&state_); }
};

// NOLINTBEGIN(bugprone-macro-parentheses): assembly and its operands
#define TOPK_WGMMA(type, adds)                                                                     \
  "wgmma.mma_async.sync.aligned.m64n256k16.f32." type "." type " {"                                \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25," \
  "%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,"   \
  "%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66,%67,%68,%69,%70,%71,"   \
  "%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,"   \
  "%95,%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,"     \
  "%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"                          \
  "}, a, b, " adds ", 1, 1, 0, 0; add.s64 a, a, 2; add.s64 b, b, 2;"
#define TOPK_4_SUMS(i) "+f"(at[i]), "+f"(at[i + 1]), "+f"(at[i + 2]), "+f"(at[i + 3])
#define TOPK_16_SUMS(i) TOPK_4_SUMS(i), TOPK_4_SUMS(i + 4), TOPK_4_SUMS(i + 8), TOPK_4_SUMS(i + 12)
#define TOPK_ALL_SUMS                                                                              \
  TOPK_16_SUMS(0), TOPK_16_SUMS(16), TOPK_16_SUMS(32), TOPK_16_SUMS(48), TOPK_16_SUMS(64),         \
      TOPK_16_SUMS(80), TOPK_16_SUMS(96), TOPK_16_SUMS(112)
#define TOPK_MULTIPLY_BOXES(type)                                                                  \
  asm volatile("{ .reg .pred p; .reg .b64 a, b; mov.b64 a, %128; mov.b64 b, %129;"                 \
               "setp.ne.u32 p, %130, 0; wgmma.fence.sync.aligned;" TOPK_WGMMA(type, "p")           \
                   TOPK_WGMMA(type, "1") TOPK_WGMMA(type, "1")                                     \
                       TOPK_WGMMA(type, "1") "wgmma.commit_group.sync.aligned; }"                  \
               : TOPK_ALL_SUMS                                                                     \
               : "l"(descriptor(inputs)), "l"(descriptor(weights)), "r"(unsigned{adds})            \
               : "memory")
// NOLINTEND(bugprone-macro-parentheses)

// A fragment is a thread's part of a warpgroup's product. Four neighbouring lanes share two rows
// that lie 8 apart, and take pairs of their columns in turn.
struct Fragment {
  static constexpr int WARP_ROWS = 16;
  static constexpr int ROWS = 2;
  static constexpr int LANES = 4;
  static constexpr int COLUMNS = WARPGROUP_COLUMNS / LANES;
  float at[ROWS * COLUMNS];

  __device__ __forceinline__ float &operator()(int row, int i) {
    return at[i / 2 * 4 + row * 2 + i % 2];
  }
  static __device__ __forceinline__ unsigned row_in_block(int row) {
    return threadIdx.x / 32 * WARP_ROWS + threadIdx.x % 32 / LANES + 8 * row;
  }
  static __device__ __forceinline__ unsigned column_in_block(int i) {
    return threadIdx.x % LANES * 2 + (i / 2 * 8 + i % 2);
  }

  // Starts to multiply two boxes in shared memory. The product is added to the fragment, or else
  // replaces it.
  template <topk_type Type>
  __device__ __forceinline__ void multiply(unsigned inputs, unsigned weights, bool adds) {
    if constexpr (Type == TOPK_BF16)
      TOPK_MULTIPLY_BOXES("bf16");
    else
      TOPK_MULTIPLY_BOXES("f16");
  }

  // Waits until no more than so many products are under way.
  template <int Pending>
  __device__ __forceinline__ void wait() {
    asm volatile("wgmma.wait_group.sync.aligned %128;" : TOPK_ALL_SUMS : "n"(Pending) : "memory");
  }

private:
  // A descriptor holds the box's address in units of 16 bytes, the distance between eights of
  // lines, and the swizzle.
  static __device__ __forceinline__ unsigned long long descriptor(unsigned box) {
    return box / 16 | 1ULL * BOX_ALIGNMENT / 16 << 32 | 1ULL << 62;
  }
};

} // namespace topk::block

#endif
