// An inbox receives messages from the blocks of a cluster. A message is an asynchronous store into
// the receiver's shared memory, which a transaction barrier there counts. That takes one trip,
// where a cluster barrier and a load take three.
#ifndef TOPK_BLOCK_INBOX_CUH
#define TOPK_BLOCK_INBOX_CUH

#include "base/device.cuh"

// Inboxes need CUDA 12.1, and code for Hopper or later.
#if CUDART_VERSION >= 12010 && (!defined __CUDA_ARCH__ || __CUDA_ARCH__ >= 900)
#define TOPK_HAS_INBOXES 1
#else
#define TOPK_HAS_INBOXES 0
#endif

// Where the toolkit can, a receiver acquires shared memory alone, which keeps the L1 cache.
#if CUDART_VERSION >= 12080
#define TOPK_INBOX_ORDER "relaxed"
#define TOPK_INBOX_FENCE "fence.acquire.sync_restrict::shared::cluster.cluster;"
#else
#define TOPK_INBOX_ORDER "acquire"
#define TOPK_INBOX_FENCE ""
#endif

namespace topk::block {

// An inbox lies in shared memory, at the same place in every block.
class Inbox {
public:
  // One thread calls this. No message may be sent before await_opening has returned.
  __device__ __forceinline__ void open() {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;"
                 :
                 : "r"(shared_address(&barrier_))
                 : "memory");
  }

  // All threads call these two, and may work between them.
  static __device__ __forceinline__ void announce_opening() {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }
  static __device__ __forceinline__ void await_opening() {
    asm volatile("barrier.cluster.wait;" ::: "memory");
  }

  // Stores the message in a member's copy of `place`.
  template <class Message>
  __device__ __forceinline__ void send(unsigned member, Message *place, const Message &message) {
    static_assert(sizeof message == 8 || sizeof message == 16);
    const unsigned to = address_in(member, place), barrier = address_in(member, &barrier_);
    unsigned words[4] = {};
    memcpy(words, &message, sizeof message);
    if constexpr (sizeof message == 8)
      asm volatile(
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%2, %3}, [%1];"
          :
          : "r"(to), "r"(barrier), "r"(words[0]), "r"(words[1])
          : "memory");
    else
      asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 "
                   "[%0], {%2, %3, %4, %5}, [%1];"
                   :
                   : "r"(to), "r"(barrier), "r"(words[0]), "r"(words[1]), "r"(words[2]),
                     "r"(words[3])
                   : "memory");
  }

  // One thread says how many bytes make the next delivery. They may have arrived already.
  __device__ __forceinline__ void expect(unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(shared_address(&barrier_)), "r"(bytes)
                 : "memory");
  }

  // Waits for a delivery, counted from 0. A block must not end while a message to it is due.
  __device__ __forceinline__ void wait(unsigned delivery = 0) {
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity." TOPK_INBOX_ORDER
                 ".cluster.shared::cta.b64 done, [%0], %1; @!done bra again; }" TOPK_INBOX_FENCE
                 :
                 : "r"(shared_address(&barrier_)), "r"(delivery % 2)
                 : "memory");
  }

private:
  static __device__ __forceinline__ unsigned address_in(unsigned member, const void *own) {
    unsigned address = shared_address(own);
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(member));
    return address;
  }

  unsigned long long barrier_;
};

} // namespace topk::block

#endif
