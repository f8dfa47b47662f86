/* job_test cpu|cuda CASES [FIRST_SEED], on 8 ranks in an empty folder; or job_test --has-gpu. */
#include "harness.h"

static const int TEAM_SIZES[] = {1, 2, 3, 5, 8};

int main(int count, char **arguments) {
  int gpus = 0;
  uses_real_gpu = count > 1 && strcmp(arguments[1], "cpu") != 0;
  if (count == 2 && strcmp(arguments[1], "--has-gpu") == 0)
    return topk_cuda_backend()->count_devices(&gpus) == TOPK_OK && gpus ? EXIT_SUCCESS : EXIT_SKIP;
  CHECK(count > 2, "usage: job_test cpu|cuda CASES [FIRST_SEED]");
  topk_hdf5_start();
  job_team world, teams[COUNT_OF(TEAM_SIZES)] = {0};
  team_join(&world);
  CHECK(world.ranks == 8, "%d ranks, not 8", world.ranks);
  for (int i = 0; i < COUNT_OF(TEAM_SIZES); i++) {
    MPI_Comm comm;
    MPI_Comm_split(world.comm, world.rank < TEAM_SIZES[i] ? 0 : MPI_UNDEFINED, 0, &comm);
    if (comm != MPI_COMM_NULL)
      team_form(&teams[i], comm);
  }
  if (!uses_real_gpu && teams[2].ranks)
    test_refusals(&teams[2]);
  if (!uses_real_gpu && teams[0].ranks) {
    test_plans();
    test_integrity(&teams[0]);
    test_reports(&teams[0]);
    test_files(&teams[0]);
  }
  const int cases = (int)strtol(arguments[2], NULL, 10);
  const int first_seed = count > 3 ? (int)strtol(arguments[3], NULL, 10) : 0;
  const int resumed = test_results(teams, COUNT_OF(teams), uses_real_gpu, first_seed, cases);
  if (world.rank == 0) {
    printf("%d cases agree with the reference; %d were resumed inside a batch\n", cases, resumed);
    CHECK(cases < 100 || resumed > 0, "no case was resumed inside a batch");
  }
  for (int i = 0; i < COUNT_OF(teams); i++)
    if (teams[i].ranks)
      MPI_Comm_free(&teams[i].comm);
  team_leave();
  return EXIT_SUCCESS;
}
