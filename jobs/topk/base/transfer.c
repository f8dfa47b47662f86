#include "transfer.h"

#include <errno.h>
#include <unistd.h>

int64_t topk_read_at(int descriptor, int64_t offset, void *to, int64_t bytes) {
  int64_t done = 0;
  while (done < bytes) {
    const ssize_t got = pread(descriptor, (char *)to + done, (size_t)(bytes - done), offset + done);
    if (got == 0)
      break;
    if (got > 0)
      done += got;
    else if (errno != EINTR)
      return -1;
  }
  return done;
}

bool topk_write_at(int descriptor, int64_t offset, const void *from, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t put =
        pwrite(descriptor, (const char *)from + done, (size_t)(bytes - done), offset + done);
    if (put >= 0)
      done += put;
    else if (errno != EINTR)
      return false;
  }
  return true;
}
