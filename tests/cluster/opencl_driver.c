/* Stands in for an OpenCL driver built on LLVM, such as PoCL: once hwloc has loaded it, in mpirun
 * or in a rank, SIGUSR1 does nothing. */
#include <signal.h>

__attribute__((constructor)) static void swallow_signal(void) { signal(SIGUSR1, SIG_IGN); }
