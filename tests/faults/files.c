/* File operations that can fail. They replace the C library's, so HDF5's calls come here too. */
#undef _FORTIFY_SOURCE
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "inject.h"

enum { MOST_WRITES = 1 << 16, JOURNAL_BYTES = 16 << 20 };

/* What the writes since the last sync replaced. */
typedef struct replaced {
  ino_t file;
  off_t offset;
  size_t bytes;
  char *before;
} replaced;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static replaced journal[MOST_WRITES];
static char journal_bytes[JOURNAL_BYTES];
static int writes;

static bool fails(fault_kind kind, int error) { return strikes(kind) && (errno = error); }

static struct stat status_of(int descriptor) {
  struct stat status = {0};
  fstat(descriptor, &status);
  return status;
}

void forget_writes(void) { writes = 0; }

static void remember(int descriptor, size_t bytes, off_t offset) {
  pthread_mutex_lock(&lock);
  char *before = writes ? journal[writes - 1].before + journal[writes - 1].bytes : journal_bytes;
  CHECK(writes < MOST_WRITES && bytes < (size_t)(journal_bytes + JOURNAL_BYTES - before),
        "too much is written between syncs");
  memset(before, 0, bytes);
  CHECK(syscall(SYS_pread64, descriptor, before, bytes, offset) >= 0, "cannot read back");
  journal[writes++] = (replaced){status_of(descriptor).st_ino, offset, bytes, before};
  pthread_mutex_unlock(&lock);
}

/* A failed sync, like a power cut, may keep any writes. The worst to keep alone is the latest: it
 * may be a mark of progress that vouches for the others. */
static void lose_all_but_latest(int descriptor) {
  const ino_t file = status_of(descriptor).st_ino;
  for (int i = writes - 2; i >= 0; i--)
    if (journal[i].file == file)
      syscall(SYS_pwrite64, descriptor, journal[i].before, journal[i].bytes, journal[i].offset);
}

/* Nothing is really synced, which saves most of a sweep's time. */
static int sync_file(int descriptor) {
  const bool failed = strikes(FAULT_SYNC);
  if (S_ISREG(status_of(descriptor).st_mode)) {
    pthread_mutex_lock(&lock);
    if (failed)
      lose_all_but_latest(descriptor);
    forget_writes();
    pthread_mutex_unlock(&lock);
  }
  errno = failed ? EIO : errno;
  return -failed;
}

bool has_unsynced_writes(const char *path) {
  struct stat status;
  for (int i = 0; i < writes && stat(path, &status) == 0; i++)
    if (journal[i].file == status.st_ino)
      return true;
  return false;
}

static ssize_t read_at(int descriptor, void *to, size_t bytes, off_t offset) {
  return fails(FAULT_READ, EIO) ? -1 : syscall(SYS_pread64, descriptor, to, bytes, offset);
}

/* A write that fails leaves its first half behind. */
static ssize_t write_at(int descriptor, const void *from, size_t bytes, off_t offset) {
  remember(descriptor, bytes, offset);
  const bool failed = strikes(FAULT_WRITE);
  const ssize_t written = syscall(SYS_pwrite64, descriptor, from, bytes >> failed, offset);
  errno = failed ? ENOSPC : errno;
  return failed ? -1 : written;
}

static int set_size(int descriptor, off_t bytes) {
  return fails(FAULT_WRITE, ENOSPC) ? -1 : (int)syscall(SYS_ftruncate, descriptor, bytes);
}

static int move(const char *from, const char *to) {
  return fails(FAULT_WRITE, ENOSPC) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

#define STAND_IN(name, function) extern __typeof__(function)(name) __attribute__((alias(#function)))

/* NOLINTBEGIN(readability-redundant-declaration) */
STAND_IN(pread, read_at);
STAND_IN(pread64, read_at);
STAND_IN(pwrite, write_at);
STAND_IN(pwrite64, write_at);
STAND_IN(ftruncate, set_size);
STAND_IN(ftruncate64, set_size);
STAND_IN(fsync, sync_file);
STAND_IN(fdatasync, sync_file);
STAND_IN(rename, move);
/* NOLINTEND(readability-redundant-declaration) */
