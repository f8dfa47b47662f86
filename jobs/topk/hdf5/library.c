#include "library.h"

#include <hdf5.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void topk_hdf5_start(void) {
  /* HDF5's own clean-up at exit crashes after a failed close. */
  H5dont_atexit();
  /* Inputs are locked anyway. The variable would force a lock on OUTPUT.part too, which collides
   * with the job's own where flock is emulated by fcntl, as on NFS. */
  const char *locking = getenv("HDF5_USE_FILE_LOCKING");
  if (locking && strcmp(locking, "FALSE") != 0 && strcmp(locking, "0") != 0)
    unsetenv("HDF5_USE_FILE_LOCKING");
  /* To measure a virtual dataset that can grow, HDF5 opens all its sources at once. */
  struct rlimit files;
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

static _Thread_local topk_message unreadable;

static herr_t find_failed_load(unsigned depth, const H5E_error2_t *entry, void *found) {
  (void)depth;
  *(bool *)found |= entry->min_num == H5E_CANTPROTECT; /* The metadata cache could not load it. */
  return 0;
}

/* HDF5 calls this, in place of printing, whenever one of its functions fails. */
static herr_t note_failure(hid_t stack, void *unused) {
  (void)unused;
  bool found = false;
  H5Ewalk2(stack, H5E_WALK_UPWARD, find_failed_load, &found);
  if (found && !unreadable.text[0])
    unreadable = topk_hdf5_cause();
  return 0;
}

topk_message topk_hdf5_take_unreadable(void) {
  const topk_message cause = unreadable;
  unreadable.text[0] = '\0';
  return cause;
}

void topk_hdf5_lock(void) {
  /* A thread-safe build of HDF5 keeps this setting for each thread. */
  static _Thread_local bool is_silenced;
  pthread_mutex_lock(&lock);
  if (!is_silenced)
    H5Eset_auto2(H5E_DEFAULT, note_failure, NULL);
  is_silenced = true;
}

void topk_hdf5_unlock(void) { pthread_mutex_unlock(&lock); }

static herr_t keep_first(unsigned depth, const H5E_error2_t *entry, void *cause) {
  (void)depth;
  /* After a failed open, HDF5 searches for plug-ins, and that failure would hide the first. */
  if (!((topk_message *)cause)->text[0] && entry->desc && entry->maj_num != H5E_PLUGIN)
    topk_message_set(cause, "%s", entry->desc);
  return 0;
}

topk_message topk_hdf5_cause(void) {
  topk_message cause = {""};
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  /* A failed system call is reported with a page of its arguments. */
  static const char quote[] = "error message = '";
  const char *system = strstr(cause.text, quote);
  if (system) {
    const char *reason = system + strlen(quote);
    topk_message brief;
    topk_message_set(&brief, "%.*s: %.*s", (int)strcspn(cause.text, ":,"), cause.text,
                     (int)strcspn(reason, "'"), reason);
    return brief;
  }
  if (!cause.text[0])
    topk_message_set(&cause, "HDF5 gives no reason");
  return cause;
}
