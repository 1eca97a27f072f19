"""The names of the checks. It imports nothing, so that `--help` can list them."""

# In order, each with its usual time on a GPU in relation to the others'.
WEIGHTS = {
    "device": 1,
    "emulators": 1,
    "forms": 6,
    "updates": 10,
    "stacks": 6,
    "single": 2,
    "feeding": 2,
    "launchpad": 2,
    "mixed-stack": 6,
    "repeatability": 4,
    "more-stacks": 1,
}
SKIPPABLE = tuple(WEIGHTS)[1:]
