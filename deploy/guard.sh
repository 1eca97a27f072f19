# shellcheck shell=bash disable=SC2154
# Ends a VM's bill from the inside. It reads the variables of the job.sh that gcp.sh writes.
# `guard` is the VM's startup script, so it needs no install, no SSH session and nothing on the user's machine.

idle_limit_minutes=20
stops_before_deleting_a_tpu=3

# in_homes PATTERN: the matching files of every user who has run `up` here. The guard runs as root.
in_homes() {
  compgen -G "$HOME/fewframes/$1"
  compgen -G "${FEWFRAMES_HOMES:-/home}/*/fewframes/$1"
}

is_working() {
  local lock
  while read -r lock; do flock --nonblock "$lock" true || return 0; done < <(in_homes lock)
  return 1
}

has_unsaved_results() { [[ -n $(in_homes 'unsaved/*' || true) ]]; }

# Deletes the VM. If that fails, or would lose results, it stops the VM, which keeps the disk.
retire() {
  if ! has_unsaved_results && "${delete_self[@]}"; then return; fi
  # A TPU that shuts itself down is still billed. Only the API can stop it.
  if [[ $device != tpu ]] && sudo -n shutdown -h now; then return; fi
  "${stop_self[@]}"
}

guard() {
  local minutes=0 idle_minutes=0 tries=0
  export HOME=${HOME:-/root} PATH=$PATH:/snap/bin
  while sleep 60; do
    ((minutes += 1, idle_minutes += 1))
    if ((minutes < guard_hours * 60)) && is_working; then idle_minutes=0 tries=0; fi
    ((idle_minutes >= idle_limit_minutes)) || continue
    ((idle_minutes = 0, tries += 1))
    # Google has no time limit for a TPU, and some TPUs cannot be stopped.
    if [[ $device == tpu ]] && ((tries > stops_before_deleting_a_tpu)); then "${delete_self[@]}"; fi
    retire
  done
}
