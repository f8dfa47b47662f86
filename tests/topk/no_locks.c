/* With NO_LOCKS set, the program that this is linked into meets a file system without locks. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int control(int descriptor, int command, ...) {
  va_list arguments;
  va_start(arguments, command);
  void *argument = va_arg(arguments, void *);
  va_end(arguments);
  if (command != F_OFD_SETLK || !getenv("NO_LOCKS"))
    return (int)syscall(SYS_fcntl, descriptor, command, argument);
  errno = ENOLCK;
  return -1;
}

/* NOLINTBEGIN(readability-redundant-declaration) */
extern __typeof__(control) fcntl __attribute__((alias("control")));
extern __typeof__(control) fcntl64 __attribute__((alias("control")));
/* NOLINTEND(readability-redundant-declaration) */
