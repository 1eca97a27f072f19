"""A seeded campaign of faults, against both runtimes and a stack."""
