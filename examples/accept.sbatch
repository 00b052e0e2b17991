#!/usr/bin/env bash
# One rank for each GPU. Give sbatch the counts, and this script a command: check, bench or soak.
#SBATCH --job-name=dmabench
#SBATCH --exclusive
#SBATCH --no-kill
out=out/$SLURM_JOB_ID

# These flags keep the other ranks going when one fails or ends early, or a node dies.
srun --kill-on-bad-exit=0 --wait=0 --no-kill dmabench "$@" --json "$out/{host}-{rank}.json"

dmabench report "$out" --expect "$SLURM_NTASKS" -o "$out.html"
dmabench fleet "$out" --expect "$SLURM_NTASKS"
