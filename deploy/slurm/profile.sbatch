#!/usr/bin/env bash
# Profiles every rank of a job, and reports once.
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 profile.sbatch python train.py
# gpuwhy must be on the PATH, and the current folder on a disk that all nodes share.
#SBATCH --job-name=gpuwhy-profile
set -euo pipefail

if (($# == 0)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "Usage: sbatch [SLURM'S OPTIONS] profile.sbatch [GPUWHY'S OPTIONS] COMMAND..." >&2
  exit 2
fi

# A requeued job keeps its number.
folder=gpuwhy-$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}
# At the time limit, Slurm waits a little between SIGTERM and SIGKILL. That is time to report.
trap : TERM

status=0
srun gpuwhy profile -o "$folder/" "$@" || status=$?

shopt -s nullglob
recordings=("$folder"/*.gpuwhy*)
if ((${#recordings[@]} == 1)) && [[ ${recordings[0]} == *.gpuwhy && ${recordings[0]} != *-rank[0-9]* ]]; then
  # A lone task has printed its own report.
  exec >/dev/null
fi
if ((${#recordings[@]})); then
  gpuwhy report "$folder" --html "$folder/report.html" || true
fi
exit "$status"
