#!/usr/bin/env bash
# Give sbatch the counts, and this script a command: accept, with one rank for each node; or check,
# bench or soak, with one for each GPU.
#SBATCH --job-name=dmabench
#SBATCH --exclusive
#SBATCH --no-kill
out=out/$SLURM_JOB_ID

files=(--json "$out/{host}-{rank}.json")
[[ $1 == accept ]] && files=(--out "$out")

# These flags keep the other ranks going when one fails or ends early, or a node dies.
srun --kill-on-bad-exit=0 --wait=0 --no-kill dmabench "$@" "${files[@]}"

dmabench report "$out" --expect "$SLURM_NTASKS" -o "$out.html"
dmabench fleet "$out" --expect "$SLURM_NTASKS"
