#include <errno.h>
#include <fenv.h>
#include <stdlib.h>

#include "job.h"
#include "say.h"
#include "signals.h"

static long number_in(const char *variable) {
  const char *text = getenv(variable);
  return text ? strtol(text, NULL, 10) : 0;
}

/* Where srun and MPI have no PMI in common, every task takes itself for the whole job. A rank that
 * mpirun started may inherit Slurm's variables too, but then mpirun has set its own. */
static bool check_launch(const job_team *team, bool *speaks, job_fault *fault) {
  const long tasks = number_in("SLURM_STEP_NUM_TASKS");
  if (team->ranks > 1 || tasks <= 1 || number_in("OMPI_COMM_WORLD_SIZE") == 1 ||
      number_in("PMI_SIZE") == 1)
    return true;
  *speaks = number_in("SLURM_PROCID") == 0;
  return REFUSE(fault,
                "srun started %ld tasks, but MPI sees only one, because the two have no PMI in "
                "common; give srun --mpi=pmix or --mpi=pmi2 (see srun --mpi=list), or use mpirun",
                tasks);
}

static bool check_threads(const job_team *team, job_fault *fault) {
  return team->allows_threads ||
         REFUSE(fault, "this MPI library allows no threads, and topk reads on threads of its own; "
                       "use one that grants MPI_THREAD_FUNNELED");
}

/* A reader that has seen enough, as head has, is no failure. */
static bool check_printed(const char *consolation, job_fault *fault) {
  const int error = say_flush();
  return error == 0 || error == EPIPE ||
         FAIL(fault, "cannot write to standard output: %s; send it elsewhere%s", strerror(error),
              consolation);
}

int main(int count, char **arguments) {
  /* Linking with -Ofast turns on flush to zero. Threads inherit this. */
  fesetenv(FE_DFL_ENV);
  signals_catch();
  job_options options;
  job_fault fault = {0};
  const bool is_parsed = options_parse(&options, count, arguments, &fault);
  /* These need no MPI, which a login node may not be able to start. */
  if (options.wants_help)
    fputs(options_help(), stdout);
  if (options.wants_version)
    printf("topk %s\n", topk_version());
  if (options.wants_help || options.wants_version) {
    if (check_printed("", &fault))
      return EXIT_SUCCESS;
    say_error("%s", fault.message.text);
    return EXIT_FAILED;
  }

  topk_hdf5_start();
  job_team team;
  /* MPI's search for hardware can load drivers that replace the handlers with their own. */
  signals_hold();
  team_join(&team);
  signals_catch();
  bool speaks = team.rank == 0;
  const bool can_start =
      check_launch(&team, &speaks, &fault) && is_parsed && check_threads(&team, &fault);
  team_state state =
      team_agree(&team, can_start, &fault) ? job_run(&options, &team, &fault) : TEAM_FAILED;
  if (state == TEAM_READY &&
      !team_agree(&team, check_printed(" (OUTPUT is complete)", &fault), &fault))
    state = TEAM_FAILED;
  if (state != TEAM_READY && speaks)
    say_error("%s", fault.message.text);
  team_leave();
  return job_exit_status(state, &fault);
}
