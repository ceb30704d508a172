"""Whether work moves, and why not: faults of a database, stalls, and a database that went back in time."""
