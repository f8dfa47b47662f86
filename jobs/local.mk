jobsdir = $(pkgdatadir)/jobs
dist_jobs_SCRIPTS = jobs/combine.sh jobs/mpirun.sh jobs/pbs.sh jobs/slurm.sh jobs/slurm-array.sh
