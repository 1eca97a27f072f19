# shellcheck shell=bash disable=SC2034,SC2154
# Every gcloud call that gcp.sh makes, for TPU VMs and Compute Engine VMs alike. They share their variables.

label=created-by=fewframes

# Words as a shell would read them back.
quote() {
  local word line='' mark="'" escaped="'\\''"
  for word in "$@"; do
    [[ $word =~ ^[A-Za-z0-9_./:=,@+-]+$ ]] || word=$mark${word//$mark/$escaped}$mark
    line+=${line:+ }$word
  done
  printf '%s\n' "$line"
}

run() { if [[ -n $dry_run ]]; then quote "$@"; else "$@"; fi; }

# compute VERB ARGUMENT...
compute() {
  local group=(instances)
  if [[ $kind == tpu ]]; then group=(tpus tpu-vm); elif [[ $1 == ssh || $1 == scp ]]; then group=(); fi
  run gcloud compute ${group[@]+"${group[@]}"} "$1" --quiet ${project:+"--project=$project"} "${@:2}"
}

on_vm() { compute "$1" "$name" "--zone=$zone" "${@:2}"; }

# remote COMMAND [SSH_FLAG]
remote() { on_vm ssh "--command=$1" ${2:+"--ssh-flag=$2"}; }

send() { compute scp "$1" "$name:${1##*/}" "--zone=$zone"; }

choose_image() {
  if [[ $kind == tpu ]]; then
    # A slice of several hosts would be paid for whole, and used on one.
    case $type in
      v[234]-8) image=${image:-tpu-ubuntu2204-base} ;;
      v5litepod-[148]) image=${image:-v2-alpha-tpuv5-lite} ;;
      v5p-8) image=${image:-v2-alpha-tpuv5} ;;
      v6e-[148]) image=${image:-v2-alpha-tpuv6e} ;;
      v[234]-* | v5litepod-* | v5p-* | v6e-*) refuse "$type is not a one-host TPU. Use several VMs, each with a --shard." ;;
      [Tt][Pp][Uu]7* | v7*) refuse "The Cloud TPU API, which this script uses, does not serve TPU7x. Choose v6e or older." ;;
      *) [[ -n $image ]] || refuse "No runtime version is known for the TPU $type. Name one with --image." ;;
    esac
  elif [[ $kind == gpu ]]; then
    image=${image:-ubuntu-os-accelerator-images/ubuntu-accelerator-2204-amd64-with-nvidia-580}
  else
    image=${image:-ubuntu-os-cloud/ubuntu-2204-lts}
  fi
  [[ $kind == tpu || $image == ?*/?* ]] || refuse "--image takes PROJECT/FAMILY, not \"$image\"."
}

# gcloud would let the user's --labels or --metadata-from-file replace this script's, so the lists are joined.
separate_create_flags() {
  local flag
  while (($#)); do
    flag=$1 && shift
    case $flag in
      --labels | --metadata | --metadata-from-file) set -- "$flag=${1:-}" "${@:2}" && continue ;;
      --metadata*[=,]startup-script[=-]*) has_own_startup_script=yes ;;
    esac
    case $flag in
      --labels=*) own_labels=${flag#*=} ;;
      --metadata-from-file=*) metadata_files=${flag#*=} ;;
      *) create_flags+=("$flag") ;;
    esac
  done
}

# No firewall rule and no network tag: SSH, which the project's network already allows, is the only way in.
create() {
  local flags=("--labels=$label,lifetime=$lifetime${own_labels:+,$own_labels}") files=$metadata_files
  flags+=(--scopes=https://www.googleapis.com/auth/cloud-platform)
  [[ -n $keep ]] || files=startup-script=$scratch/startup.sh${files:+,$files}
  flags+=(${files:+"--metadata-from-file=$files"})
  if [[ $kind == tpu ]]; then
    flags+=("--accelerator-type=$type" "--version=$image" ${spot:+--spot})
  else
    flags+=("--machine-type=$type" "--image-project=${image%%/*}" "--image-family=${image#*/}" --boot-disk-size=200GB)
    [[ $kind != gpu ]] || flags+=(--maintenance-policy=TERMINATE)
    [[ -z $spot ]] || flags+=(--provisioning-model=SPOT)
    # This is for a VM that has hung. The guard acts before it, and a stopped VM has no limit, so its disk is safe.
    [[ -n $keep ]] || flags+=("--max-run-duration=$((guard_hours + 1))h")
    [[ -n $keep && -z $spot ]] || flags+=(--instance-termination-action=DELETE)
  fi
  on_vm create "${flags[@]}" ${create_flags[@]+"${create_flags[@]}"}
}

# Prints the VM's state and its `lifetime` label, ABSENT, or FOREIGN for one that this script did not make.
# Fails if gcloud cannot tell.
vm_state() {
  local listing listed state creator its_lifetime labels="labels.${label%=*},labels.lifetime"
  [[ -z $dry_run ]] || { echo ABSENT && return; }
  if [[ $kind == tpu ]]; then
    listing=$(compute list "--zone=$zone" "--format=value(name.basename(),state,$labels)") || return
  else
    listing=$(compute list "--zones=$zone" "--format=value(name,status,$labels)") || return
  fi
  while read -r listed state creator its_lifetime; do
    if [[ $listed == "$name" ]]; then
      if [[ $creator == "${label#*=}" ]]; then echo "$state ${its_lifetime:-kept}"; else echo FOREIGN; fi
      return
    fi
  done <<<"$listing"
  echo ABSENT
}

is_stopped() { [[ $1 == TERMINATED || $1 == STOPPED ]]; }

# Sets `kind` and `found_state`, or fails if there is no such VM. "Cannot tell" must never read as "nothing is billed".
find_vm() {
  local unsure=''
  if [[ -n $dry_run ]]; then
    kind=${kind:-gpu} found_state=RUNNING
    return
  fi
  for kind in ${kind:-gpu tpu}; do
    if found_state=$(vm_state 2>&1 | tail -n 20); then
      found_state=${found_state##*$'\n'} && found_state=${found_state%% *}
      [[ $found_state == ABSENT || $found_state == FOREIGN ]] || return 0
    # A project that never turned the service on has no such VM.
    elif [[ $found_state != *SERVICE_DISABLED* && $found_state != *"has not been used in project"* ]]; then
      unsure=$found_state
    fi
  done
  [[ -n $unsure ]] || return 1
  printf '%s\nError: cannot tell whether %s exists. If it does, it is billed.\n' "$unsure" "$name" >&2
  exit 1
}

# A new VM takes a while to accept the key.
wait_for_ssh() {
  [[ -z $dry_run ]] || return 0
  for _ in {1..30}; do
    if remote true >/dev/null 2>&1; then return; fi
    sleep 10
  done
  remote true
}
