#include "part.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/clock.h"
#include "base/transfer.h"

enum {
  BLOCK_BYTES = 128 << 10,
  WRITE_BEHIND_BYTES = 2 << 20,
  MOST_ATTEMPTS = 8,
  LOCK_PATIENCE_SECONDS = 5
};

static bool is_at(int descriptor, const char *path) {
  struct stat held, named;
  return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
         held.st_ino == named.st_ino;
}

bool part_name(job_part *part, const job_options *options, topk_message *error) {
  *part = (job_part){.options = options};
  return snprintf(part->path, sizeof part->path, "%s.part", options->output) < PATH_MAX ||
         FAIL(error, "the name of OUTPUT is too long: %.200s...", options->output);
}

/* The lock belongs to the descriptor, so HDF5's opening and closing of the file leave it alone. */
static bool try_lock(int descriptor) {
  return fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

static void take_descriptor(job_part *part, int descriptor) {
  part->descriptor = descriptor;
  snprintf(part->held_path, sizeof part->held_path, "/proc/self/fd/%d", descriptor);
}

static bool lock(job_part *part, topk_message *error) {
  /* A killed rank can outlive its launcher, and keeps its lock until it is gone. */
  const double deadline = clock_now() + (part->options->resume ? LOCK_PATIENCE_SECONDS : 0);
  while (!(part->is_locked = try_lock(part->descriptor))) {
    if (errno != EAGAIN && errno != EACCES) {
      say_warning("cannot lock %s (%s), so a second job with this OUTPUT could end this one",
                  part->path, strerror(errno));
      break;
    }
    if (clock_now() >= deadline)
      return FAIL(error, "another job is writing %s; let it end, or choose another OUTPUT",
                  part->path);
    usleep(50000);
  }
  return true;
}

bool part_hold(job_part *part, topk_message *error) {
  for (int attempt = 0; !part->is_held; attempt++) {
    if (attempt == MOST_ATTEMPTS)
      return FAIL(error, "%s keeps being replaced; choose another OUTPUT", part->path);
    take_descriptor(part, open(part->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (part->descriptor < 0 && errno != ELOOP)
      return FAIL(error, "cannot create %s: %s; choose another OUTPUT", part->path,
                  strerror(errno));
    struct stat file;
    const bool is_plain =
        part->descriptor >= 0 && fstat(part->descriptor, &file) == 0 && S_ISREG(file.st_mode);
    const bool ok = is_plain ? lock(part, error)
                             : FAIL(error, "%s is not a regular file; remove it", part->path);
    /* The job that held the file may have renamed it before it let go. */
    part->is_held = ok && is_at(part->descriptor, part->path);
    part->is_worthless = part->is_held && lseek(part->descriptor, 0, SEEK_END) == 0;
    if (!part->is_held && part->descriptor >= 0)
      close(part->descriptor);
    if (!ok)
      return false;
  }
  return true;
}

static bool report_replaced(const job_part *part, topk_message *error) {
  return FAIL(error,
              "%s was removed or replaced while the job ran, perhaps by a second job with "
              "this OUTPUT; if there is none, run this one again",
              part->path);
}

bool part_check_name(const job_part *part, topk_message *error) {
  return is_at(part->descriptor, part->path) || report_replaced(part, error);
}

void part_release(job_part *part) {
  if (part->is_held && part->is_worthless && is_at(part->descriptor, part->path))
    unlink(part->path);
  if (part->is_held)
    close(part->descriptor);
  part->is_held = false;
}

bool part_fail(job_part *part, const char *cause, topk_message *error) {
  part->has_failed = true;
  if (!part_check_name(part, error))
    return false;
  double size = (double)part->needed_bytes / 1000;
  const char *unit = "kMGTPE";
  for (; size >= 999.5; unit++)
    size /= 1000;
  return FAIL(
      error, "cannot write %s (about %.3g %cB): %s; check the space, quota and limits there%s",
      part->path, size, *unit, cause, part->is_worthless ? "" : ", then run again with --resume");
}

/* Takes the owner, group, ACL and mode of the file at the path, but stays open to its owner, who
 * may have to resume it. Returns the mode that it is to end with, or -1 if there is no such file.
 */
static int take_permissions(int descriptor, const char *path) {
  static const char ACL[] = "system.posix_acl_access";
  struct stat old;
  if (stat(path, &old) != 0)
    return -1;
  mode_t mode = old.st_mode & ACCESSPERMS;
  /* Only root can give a file away. Another group must not gain what the old one had. */
  if (fchown(descriptor, old.st_uid, old.st_gid) != 0 &&
      fchown(descriptor, (uid_t)-1, old.st_gid) != 0)
    mode &= ~(mode_t)S_IRWXG | mode << 3;
  char acl[XATTR_SIZE_MAX];
  const ssize_t size = getxattr(path, ACL, acl, sizeof acl);
  if (size > 0)
    fsetxattr(descriptor, ACL, acl, (size_t)size, 0);
  else
    fremovexattr(descriptor, ACL);
  fchmod(descriptor, mode | S_IRUSR | S_IWUSR);
  return (int)mode;
}

static bool copy_durably(int from, int to) {
  char block[BLOCK_BYTES];
  int64_t got;
  for (int64_t at = 0; (got = topk_read_at(from, at, block, sizeof block)) > 0; at += got)
    if (!topk_write_at(to, at, block, got))
      return false;
  return got == 0 && fsync(to) == 0;
}

/* The new file is locked before it takes the name, so that no other job can get in between. */
static bool replace(job_part *part, bool keeps_content, topk_message *error) {
  char temporary[PATH_MAX + 64];
  const char *slash = strrchr(part->path, '/');
  snprintf(temporary, sizeof temporary, "%.*stopk-%d-%.0f.tmp",
           slash ? (int)(slash + 1 - part->path) : 0, part->path, (int)getpid(), clock_now() * 1e9);
  const int descriptor = open(temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0)
    return part_fail(part, strerror(errno), error);
  try_lock(descriptor);
  take_permissions(descriptor, keeps_content ? part->path : part->options->output);
  if ((keeps_content && !copy_durably(part->descriptor, descriptor)) ||
      rename(temporary, part->path) != 0) {
    part_fail(part, strerror(errno), error);
    close(descriptor);
    unlink(temporary);
    return false;
  }
  close(part->descriptor);
  take_descriptor(part, descriptor);
  part->is_worthless = !keeps_content;
  return true;
}

bool part_renew(job_part *part, topk_message *error) { return replace(part, false, error); }

bool part_make_own(job_part *part, topk_message *error) {
  return part->is_locked || replace(part, true, error);
}

bool part_reserve(job_part *part, int64_t bytes, topk_message *error) {
  part->needed_bytes = bytes;
  return fallocate(part->descriptor, 0, 0, bytes) == 0 ||
         (errno != ENOSPC && errno != EDQUOT && errno != EFBIG) ||
         part_fail(part, strerror(errno), error);
}

bool part_write(job_part *part, int64_t offset, const void *data, int64_t bytes,
                topk_message *error) {
  part->needed_bytes = topk_max(part->needed_bytes, offset + bytes);
  return topk_write_at(part->descriptor, offset, data, bytes) ||
         part_fail(part, strerror(errno), error);
}

void part_write_behind(job_part *part, int64_t bytes) {
  part->unsent_bytes += bytes;
  if (part->unsent_bytes >= WRITE_BEHIND_BYTES) {
    sync_file_range(part->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    part->unsent_bytes = 0;
  }
}

bool part_sync(job_part *part, topk_message *error) {
  return fsync(part->descriptor) == 0 || part_fail(part, strerror(errno), error);
}

bool part_read(const job_part *part, int64_t offset, void *data, int64_t bytes,
               topk_message *error) {
  memset(data, 0, (size_t)bytes);
  return topk_read_at(part->descriptor, offset, data, bytes) >= 0 ||
         FAIL(error, "cannot read %s: %s", part->path, strerror(errno));
}

bool part_add_checksum(const job_part *part, int64_t offset, int64_t bytes, uint64_t *sum,
                       topk_message *error) {
  char block[BLOCK_BYTES];
  for (const int64_t end = offset + bytes; offset < end; offset += (int64_t)sizeof block) {
    const int64_t length = topk_min(end - offset, sizeof block);
    if (!part_read(part, offset, block, length, error))
      return false;
    *sum += checksum_at(offset, block, length);
  }
  return true;
}

bool part_publish(job_part *part, topk_message *error) {
  const char *output = part->options->output;
  if (!part_sync(part, error) || !part_check_name(part, error))
    return false;
  const int mode = take_permissions(part->descriptor, output);
  if (rename(part->path, output) != 0)
    return FAIL(error, "cannot rename %s to %s: %s; put that right, then run again with --resume",
                part->path, output, strerror(errno));
  /* A second job may have taken the name just before the rename. Its file is then put back. */
  if (!is_at(part->descriptor, output)) {
    rename(output, part->path);
    return report_replaced(part, error);
  }
  if (mode >= 0 && fchmod(part->descriptor, (mode_t)mode) != 0)
    say_warning("cannot give %s its old permissions (%s); set them with chmod", output,
                strerror(errno));
  char path[PATH_MAX];
  memcpy(path, part->path, sizeof path);
  /* Not every folder can be opened or synced. If the new name is lost, --resume gives it again. */
  const int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return true;
}
