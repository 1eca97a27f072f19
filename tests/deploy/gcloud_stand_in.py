"""Stands in for gcloud: records each call, and keeps VMs and buckets as folders under $CLOUD. It opens no connection.

It takes only the flags in DOCUMENTED, which test_gcp.py holds against gcloud's manual pages where they are installed.
$CLOUD/refuse/COMMAND refuses a command to everyone, and "$CLOUD/refuse/COMMAND on the VM" only to a VM's own account.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

CLOUD = Path(os.environ.get("CLOUD", "unset"))
EVERYWHERE = {"quiet", "project", "format"}
GROUPS = ("compute instances", "compute tpus tpu-vm")
DOCUMENTED = {
    "compute instances create": {
        "zone", "labels", "scopes", "machine-type", "image-project", "image-family", "boot-disk-size",
        "maintenance-policy", "provisioning-model", "instance-termination-action", "metadata", "metadata-from-file",
        "max-run-duration",
    },
    "compute instances list": {"zones"},
    "compute tpus tpu-vm create": {
        "zone", "labels", "scopes", "accelerator-type", "version", "spot", "metadata-from-file",
    },
    "compute tpus tpu-vm list": {"zone"},
    "storage rsync": {"recursive", "checksums-only", "exclude"},
    "auth print-access-token": set(),
    "config get": set(),
    **{f"{group} {verb}": {"zone"} for group in GROUPS for verb in ("delete", "start")},
    **{f"{group} stop": {"zone", "async"} for group in GROUPS},
    **{f"{group} ssh": {"zone", "command", "ssh-flag"} for group in ("compute", "compute tpus tpu-vm")},
    **{f"{group} scp": {"zone"} for group in ("compute", "compute tpus tpu-vm")},
}  # fmt: skip


def main(arguments):
    command = next(name for name in DOCUMENTED if arguments[: len(name.split())] == name.split())
    rest = arguments[len(command.split()) :]
    flags = dict(word[2:].partition("=")[::2] for word in rest if word.startswith("--"))
    places = [word for word in rest if not word.startswith("--")]
    with (CLOUD / "calls.jsonl").open("a") as calls:
        calls.write(json.dumps({"command": command, "places": places, "flags": flags}) + "\n")
    if unknown := set(flags) - DOCUMENTED[command] - EVERYWHERE:
        sys.exit(f"ERROR: unrecognized arguments: {unknown}")
    if len(flags) < len(rest) - len(places):
        sys.exit("ERROR: a flag is repeated, so one of its values would be lost")
    if refusal := refusal_of(command):
        sys.exit(refusal)

    verb, vms = command.split()[-1], CLOUD / ("tpus" if "tpus" in command else "instances")
    if verb in ("print-access-token", "get"):
        print("pretend")
    elif verb == "rsync":
        source, destination = (place.replace("gs://", f"{CLOUD}/buckets/") for place in places)
        if not Path(source).is_dir():
            sys.exit("ERROR: Did not find existing container")
        patterns = flags["exclude"].split(",") if "exclude" in flags else []

        def excluded(folder, names):
            files = [Path(folder, name).relative_to(source) for name in names if Path(folder, name).is_file()]
            return [file.name for file in files if any(re.match(pattern, str(file)) for pattern in patterns)]

        def copy_if_changed(file, copy):
            if not (Path(copy).exists() and Path(copy).read_bytes() == Path(file).read_bytes()):
                if places[1].startswith("gs://") and (refusal := refusal_of("writing")):
                    sys.exit(refusal)
                shutil.copy(file, copy)

        shutil.copytree(source, destination, ignore=excluded, copy_function=copy_if_changed, dirs_exist_ok=True)
    elif verb == "list":
        for listing in sorted(vms.glob("*/listing")):
            print(f"{listing.parent.name}\t{listing.read_text()}")
    elif verb == "scp":
        name, path = places[1].split(":")
        shutil.copy(places[0], vms / name / "home" / path)
    else:
        on_vm(verb, vms / places[0], flags)


def refusal_of(command):
    names = [command, f"{command} on the VM"] if "VM" in os.environ else [command]
    return "".join(path.read_text() for name in names if (path := CLOUD / "refuse" / name).exists())


def on_vm(verb, vm, flags):
    if vm.exists() == (verb == "create"):
        sys.exit(f"ERROR: {vm.name} {'already exists' if vm.exists() else 'was not found'}")
    running, stopped = ("READY", "STOPPED") if vm.parent.name == "tpus" else ("RUNNING", "TERMINATED")
    variables = os.environ | {"VM": str(vm), "FEWFRAMES_HOMES": str(vm)}
    if verb == "create":
        create(vm, flags)
    if verb in ("create", "start", "stop"):
        set_state(vm, stopped if verb == "stop" else running)
        if verb != "stop" and os.environ["SECONDS_IN_A_MINUTE"] and (vm / "startup-script").exists():
            subprocess.run(["bash", vm / "startup-script"], env=variables | {"HOME": str(vm / "root")}, check=True)
    elif verb == "delete":
        shutil.rmtree(vm)
    elif verb == "ssh" and not (vm / "listing").read_text().startswith(running):
        sys.exit("ERROR: the VM is not running")
    elif verb == "ssh" and os.environ["VM_RUNS_COMMANDS"]:
        home = vm / "home"
        sys.exit(subprocess.call(["bash", "-c", flags["command"]], cwd=home, env=variables | {"HOME": str(home)}))


def create(vm, flags):
    if "max-run-duration" in flags:
        hours = int(flags["max-run-duration"].removesuffix("h"))
        if hours > 120 * 24 or flags.get("instance-termination-action") not in ("STOP", "DELETE"):
            sys.exit("ERROR: a run duration is at most 120 days, and needs a termination action")
    elif "instance-termination-action" in flags and flags.get("provisioning-model") != "SPOT":
        sys.exit("ERROR: a termination action needs a Spot VM or a run duration")
    labels, files = (
        dict(pair.split("=") for pair in flags.get(name, "").split(",") if pair)
        for name in ("labels", "metadata-from-file")
    )
    (vm / "home").mkdir(parents=True)
    (vm / "listing").write_text(f"PROVISIONING\t{labels.get('created-by', '')}\t{labels.get('lifetime', '')}")
    for key, file in files.items():
        shutil.copy(file, vm / key)


def set_state(vm, state):
    labels = (vm / "listing").read_text().partition("\t")[2]
    (vm / "listing.new").write_text(f"{state}\t{labels}")
    (vm / "listing.new").replace(vm / "listing")


def curl(arguments):
    """Answers testIamPermissions about the calling VM, at the address that Google documents for its kind."""
    vm, (permission,) = Path(os.environ["VM"]), json.loads(arguments[arguments.index("--data") + 1])["permissions"]
    address, needed, group = {
        "instances": (
            rf"compute.googleapis.com/compute/v1/projects/\w+/zones/[\w-]+/instances/{vm.name}/testIamPermissions",
            "compute.instances.delete",
            GROUPS[0],
        ),
        "tpus": (
            r"cloudresourcemanager.googleapis.com/v1/projects/\w+:testIamPermissions",
            "tpu.nodes.delete",
            GROUPS[1],
        ),
    }[vm.parent.name]
    if not re.fullmatch(f"https://{address}", arguments[-1]) or input() != "Authorization: Bearer pretend":
        sys.exit("curl: (22) The requested URL returned an error")
    is_granted = permission == needed and not refusal_of(f"{group} delete")
    print(json.dumps({"permissions": [permission]} if is_granted else {}))


def sudo(arguments):
    if arguments != ["-n", "shutdown", "-h", "now"] or refusal_of("sudo"):
        sys.exit("sudo: a password is required")
    if (vm := Path(os.environ["VM"])).parent.name == "instances":  # To Google, a TPU that shuts down is still there.
        set_state(vm, "TERMINATED")


if __name__ == "__main__":
    {"gcloud": main, "curl": curl, "sudo": sudo}[sys.argv[1]](sys.argv[2:])
