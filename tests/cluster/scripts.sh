#!/bin/bash
# The scripts of jobs/ with no scheduler: odd file names, a foreign locale, and wrong lists.
# shellcheck source=tests/topk/common.sh
. "${srcdir:?}/tests/topk/common.sh"
jobs=$srcdir/jobs
export OMPI_MCA_ess_singleton_isolated=1

mkdir bin
cat >bin/srun <<'END'
#!/bin/bash
while [[ $1 = --* ]]; do shift; done
exec "$@"
END
chmod +x bin/srun
export PATH=$PWD/bin:$PATH SLURM_CPUS_PER_TASK=1
exec </dev/null

topk-sample --labels --seed 1 7x50 ./-s >said
topk-sample --labels --seed 2 30x50 k=5.h5 >said
options=(--device cpu -k 5 --targets labels)
lists=(k=5.txt -r -)
for list in "${lists[@]}"; do
  printf '%s\n' -s k=5.h5 >"./$list"
  for line in 1 2; do
    SLURM_ARRAY_TASK_ID=$line exits 0 "$jobs/slurm-array.sh" "$list" -p "${options[@]}"
    says "-p/$line.h5"
  done
done
exits 0 "$jobs/slurm.sh" "${options[@]}" -- -s -slurm.h5
says '^Wrote -slurm.h5: 7 rows'

if [[ $(${MPIEXEC:-false} --version) = *Open* && $(mpirun --version) = *Open* ]]; then
  echo 'localhost slots=2' >./-n
  exits 0 "$jobs/mpirun.sh" -n "${options[@]}" -- -s -mpirun.h5
  says '^Wrote -mpirun.h5: 7 rows' '2 ranks'
  echo localhost >nodes
  PBS_O_WORKDIR=$PWD PBS_NODEFILE=$PWD/nodes INPUT=-s OUTPUT=-pbs.h5 OPTIONS=${options[*]} \
    exits 0 "$jobs/pbs.sh"
  says '^Wrote -pbs.h5: 7 rows'
fi

command -v h5dump >/dev/null || { echo "combine.sh needs h5dump"; exit 77; }
right=('^shards 2$' '^target_count 37$' '^k 5$' '^top1_accuracy 0\.918918919$' '^topk_accuracy 1$'
  '^mean_nll 0\.2443[34]' '^perplexity 1\.2767[78]')
for list in "${lists[@]}"; do
  exits 0 "$jobs/combine.sh" "$list" -p
  says "${right[@]}"
done
mkdir locales
if localedef -i de_DE -f ISO-8859-1 locales/de_DE 2>said; then
  # With POSIXLY_CORRECT, gawk follows the locale as mawk does.
  exits 0 env LOCPATH="$PWD/locales" LC_ALL=de_DE POSIXLY_CORRECT=1 "$jobs/combine.sh" -r -p
  says "${right[@]}"
fi

# Blank lines are passed over, and any name is matched to its result.
odd=$'\303\251 "\\ .h5'
cp k=5.h5 "$odd"
printf '\n%s\r\n \n%s' -s "$odd" >blanks
for line in 1 2 3 4; do
  SLURM_ARRAY_TASK_ID=$line exits 0 "$jobs/slurm-array.sh" blanks gaps "${options[@]}"
done
SLURM_ARRAY_TASK_ID=5 exits 2 "$jobs/slurm-array.sh" blanks gaps "${options[@]}"
exits 0 "$jobs/combine.sh" blanks gaps
says "${right[@]}"
mkdir moved
mv "$odd" moved
printf '\n./-s\n\nmoved/%s\n' "$odd" >blanks
exits 0 "$jobs/combine.sh" blanks gaps
says "${right[@]}"
touch -d yesterday "moved/$odd"
exits 1 "$jobs/combine.sh" blanks gaps
says 'gaps/4.h5 was not made from .*moved/.*--array=4 .*--force'
exits 0 "$jobs/combine.sh" blanks gaps --trust-inputs
says "${right[@]}"

# With a shard dropped from the list, its result is not taken for the next one's.
echo k=5.h5 >dropped
exits 1 "$jobs/combine.sh" dropped -p
says '-p/1.h5 was not made from k=5.h5.*--array=1 .*--force'
printf '%s\n' -s k=5.h5 a b c '' d '' e f >longer
exits 1 "$jobs/combine.sh" longer -p
says '--array=3-5,7,9,10 again$'

# differs WORDS OPTION...
differs() {
  exits 0 topk --force "${options[@]}" "${@:2}" -- k=5.h5 -p/2.h5
  exits 1 "$jobs/combine.sh" -r -p
  says "^combine.sh: shards 1 and 2 differ.*$1"
}
differs "'-k: 5' against '-k: 6'" -k 6
differs 'temperature: 0.5' --temperature 0.5
differs 'smallest: on' --smallest
differs 'ignore-target: 3' --ignore-target 3
topk-sample --force --labels 30x51 k=5.h5 >said
differs 'columns: 51'

rm ./-p/2.h5
exits 1 "$jobs/combine.sh" -r -p
says '-p/2.h5 is unfinished.*--array=2 '
exits 1 "$jobs/combine.sh" absent -p
says 'cannot read absent'
