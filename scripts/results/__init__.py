"""Makes the numbers and figures of docs/results.md and the README from the records in results/."""
