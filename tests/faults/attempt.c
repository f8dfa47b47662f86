#include "attempt.h"

#include <dirent.h>
#include <inttypes.h>
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

#include "files.h"

enum { MOST_WORDS = 40, SECONDS_TO_HANG = 60 };

int topk_main(int count, char **arguments);

/* The program's, compiled into this file under another name. */
#define main topk_main
#include "main.c" /* NOLINT(bugprone-suspicious-include) */

/* MPI's profiling interface lets these take the place of the real ones. */
int MPI_Init_thread(int *count, char ***arguments, int required, int *provided) {
  (void)count, (void)arguments;
  *provided = required;
  return MPI_SUCCESS;
}

int MPI_Finalize(void) { return MPI_SUCCESS; }

static const char *under_way;
static struct sigaction on_crash; /* a sanitizer's, which shows where */

static void report_signal(int number) {
  const char *const parts[] = {number == SIGALRM ? "hung: " : "crashed: ", under_way, "\n"};
  for (int i = 0; i < COUNT_OF(parts); i++)
    if (write(STDOUT_FILENO, parts[i], strlen(parts[i])) < 0)
      break;
  if (number == SIGALRM)
    _exit(EXIT_FAILURE);
  sigaction(SIGSEGV, &on_crash, NULL);
}

/* Counts inputs and outputs, and not what MPI opens as it needs to. */
static int open_files(void) {
  DIR *folder = opendir("/proc/self/fd");
  CHECK(folder, "cannot list open files");
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(folder));) {
    char target[256] = "";
    if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0)
      count += strstr(target, ".h5") != NULL;
  }
  closedir(folder);
  return count;
}

/* Catches what the program prints to `stderr`, and leaves descriptor 2 to the sanitizers. */
static int run_main(const char *command, char *printed, size_t size) {
  char line[1024];
  char *words[MOST_WORDS + 1] = {0};
  int count = 0;
  snprintf(line, sizeof line, "topk --quiet %s", command);
  for (char *rest = line; rest; count++) {
    CHECK(count < MOST_WORDS, "too many words in %s", command);
    words[count] = strsep(&rest, " ");
  }
  FILE *const real = stderr;
  FILE *const caught = fmemopen(printed, size - 1, "w");
  CHECK(caught, "cannot catch messages");
  stderr = caught;
  optind = 0;
  const int status = topk_main(count, words);
  stderr = real;
  fclose(caught);
  return status;
}

static void collect_errors(char *printed, outcome *found, const char *what) {
  for (char *line; (line = strsep(&printed, "\n")) && *line;) {
    CHECK(strncmp(line, "topk: ", 6) == 0, "%s: a stray line: %s", what, line);
    if (strncmp(line, "topk: warning: ", 15) != 0) {
      found->errors++;
      snprintf(found->error, sizeof found->error, "%s", line);
    }
  }
  MPI_Allreduce(MPI_IN_PLACE, &found->errors, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, found->error, sizeof found->error, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
}

outcome attempt(const char *command, fault_plan planned, const char *what) {
  const struct sigaction report = {.sa_handler = report_signal};
  sigaction(SIGALRM, &report, NULL);
  sigaction(SIGSEGV, &report, &on_crash);
  under_way = what;
  alarm(SECONDS_TO_HANG);
  const int64_t held = resources_held();
  const int files = open_files();
  char printed[4096] = "";
  forget_writes();
  arm(planned);
  outcome found = {.status = run_main(command, printed, sizeof printed)};
  int most[] = {found.status, -found.status, disarm()};
  CHECK(resources_held() == held, "%s: %" PRId64 " leaks", what, resources_held() - held);
  CHECK(open_files() == files, "%s: a file is left open after: %s", what, printed);
  MPI_Allreduce(MPI_IN_PLACE, most, COUNT_OF(most), MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  CHECK(most[0] == -most[1], "%s: ranks end with %d and %d", what, most[0], -most[1]);
  found.was_struck = most[2];
  collect_errors(printed, &found, what);
  alarm(0);
  sigaction(SIGSEGV, &on_crash, NULL);
  return found;
}
