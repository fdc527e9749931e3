#!/usr/bin/env bash
# Runs doctor and burn on each node, and shows the odd one out. The job fails if there is one.
#   sbatch --nodes=16 --gpus-per-node=8 node-check.sbatch --duration 10m
# Arguments go to gpuwhy burn. gpuwhy must be on the PATH, and the current folder on a disk that all
# nodes share.
#SBATCH --job-name=gpuwhy-node-check
#SBATCH --exclusive
#SBATCH --no-kill
set -euo pipefail

if [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "Usage: sbatch [SLURM'S OPTIONS] node-check.sbatch [OPTIONS OF gpuwhy burn]" >&2
  exit 2
fi

# Slurm runs a copy of this script, so its neighbour is looked for where gpuwhy is installed.
if ! executable=$(command -v gpuwhy); then
  echo "gpuwhy is not on the PATH. Add its bin folder, and submit the job again." >&2
  exit 2
fi
compare=$(dirname "$(readlink -f "$executable")")/../share/gpuwhy/slurm/odd_one_out.py

folder=gpuwhy-$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}
mkdir -p "$folder"
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")

# A faulty node is a result, and must not end the others' checks.
# shellcheck disable=SC2016
srun --ntasks="${#nodes[@]}" --ntasks-per-node=1 --kill-on-bad-exit=0 --wait=0 --no-kill bash -c '
  saved=$0/$SLURMD_NODENAME
  gpuwhy doctor --no-frameworks --json >"$saved.doctor.json" 2>"$saved.doctor.log"
  gpuwhy burn --json "$@" >"$saved.burn.json" 2>"$saved.burn.log"
  exit 0' "$folder" "$@" || true

exec python3 "$compare" "$folder" "${nodes[@]}"
