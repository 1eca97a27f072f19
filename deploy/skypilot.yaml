# A study as a SkyPilot managed job, which starts again on a new machine after a preemption. From the checkout's root:
#   sky jobs launch deploy/skypilot.yaml --env BUCKET=gs://my-bucket --env STUDY=table1
# docs/clusters.md has the variants for a TPU and for shards.
name: fewframes
workdir: .

envs:
  BUCKET: null  # Required: the URL of a bucket that exists, such as gs://my-bucket or s3://my-bucket.
  STUDY: quick  # A shipped study, or a file inside the checkout.
  SHARD: 1/1
  DEVICE: gpu   # gpu, tpu or cpu, to match `resources`.
  STACK: auto   # As for `fewframes study --stack`.
  DOCTOR: "yes" # Or no, to start the study without the few minutes of `fewframes doctor`.

resources:
  accelerators: L4:1
  cpus: 8+
  disk_size: 200
  use_spot: true

file_mounts:
  /bucket:
    source: ${BUCKET}
    mode: MOUNT

setup: |
  bash deploy/install.sh "${DEVICE/gpu/cuda}" ~/fewframes-environment

# The runs need locks and atomic renames, which a mounted bucket lacks. They work on the disk, and are mirrored.
run: |
  set -e
  bin=~/fewframes-environment/bin
  "$bin/python" -m deploy.shard_runs "$STUDY" "$SHARD" ~/shard-runs.txt
  case $DOCTOR in
    yes) "$bin/fewframes" doctor --device "$DEVICE" ;;
    no) ;;
    *) echo "Error: DOCTOR is yes or no, not '$DOCTOR'." >&2 && exit 2 ;;
  esac
  "$bin/python" deploy/mirror.py run "/bucket/$(basename "$STUDY" .toml)" ~/results --only ~/shard-runs.txt \
    -- "$bin/fewframes" study "$STUDY" --out ~/results --shard "$SHARD" --device "$DEVICE" --stack "$STACK"
