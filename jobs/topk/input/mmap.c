#include "mmap.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* Mapped pages count as the process's resident memory. */
enum { MAPPED_BYTES = 4 << 20 };

static _Thread_local sigjmp_buf *volatile escape;
static struct sigaction earlier_action;

/* A page that cannot be read, or that the file no longer has, raises SIGBUS. */
static void on_bus_error(int number) {
  if (escape)
    siglongjmp(*escape, 1);
  sigaction(number, &earlier_action, NULL);
  raise(number);
}

static void handle_bus_errors(void) {
  sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_bus_error, .sa_flags = SA_NODEFER},
            &earlier_action);
}

static bool try_copy(const topk_runs *runs, const char *from, char *to) {
  sigjmp_buf failure;
  if (sigsetjmp(failure, 0)) {
    escape = NULL;
    return false;
  }
  escape = &failure;
  topk_copy_runs(runs, 1, from, to);
  escape = NULL;
  return true;
}

/* A file system that cannot tell says no, and pread suits it better than page faults. */
static bool is_cached(int descriptor, int64_t offset) {
  char byte;
  return preadv2(descriptor, &(struct iovec){&byte, 1}, 1, offset, RWF_NOWAIT) == 1;
}

static bool map_and_copy(int descriptor, const topk_runs *runs, int64_t offset, char *to) {
  const int64_t start = offset - offset % getpagesize();
  const int64_t end = offset + (runs->level->count - 1) * runs->level->from_step + runs->bytes;
  if (!is_cached(descriptor, end - 1))
    return false;
  char *mapped = mmap(NULL, (size_t)(end - start), PROT_READ, MAP_SHARED, descriptor, start);
  if (mapped == MAP_FAILED)
    return false;
  const bool is_copied = try_copy(runs, mapped + (offset - start), to);
  munmap(mapped, (size_t)(end - start));
  /* A file that is cut meanwhile gives zeros for the rest of its last page. */
  return is_copied && is_cached(descriptor, end - 1);
}

int64_t topk_copy_cached_runs(int descriptor, const topk_runs *runs, int64_t offset, char *to) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, handle_bus_errors);
  const struct topk_level all = *runs->level;
  const int64_t most = topk_ceil_div(all.count, all.count * all.from_step / MAPPED_BYTES + 1);
  topk_runs part = *runs;
  int64_t done = 0;
  for (; done < all.count; done += part.level->count) {
    part.level->count = topk_min(most, all.count - done);
    if (!map_and_copy(descriptor, &part, offset + done * all.from_step, to + done * all.to_step))
      break;
  }
  return done;
}
