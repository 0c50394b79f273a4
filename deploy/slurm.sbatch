#!/bin/sh
# One run of 300 clients over three nodes, from a directory that all of them share.
#
#   PGHOST=... PGDATABASE=... sbatch deploy/slurm.sbatch [RBENCH_OPTION]...
#
#SBATCH --job-name=rbench
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --time=15
set -eu

results=rbench-$SLURM_JOB_ID
mkdir "$results"
# If a shard fails, the others finish, and merge says what is wrong.
srun --kill-on-bad-exit=0 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    rbench --shard auto -c 300 -j "$SLURM_CPUS_PER_TASK" -T 60 --json="$results/shard{shard}.json" "$@" || true
rbench merge --percentiles --json="$results/all.json" "$results"/shard*.json
