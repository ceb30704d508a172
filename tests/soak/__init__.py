"""Three workers under constant faults, audited from the receiver's side: `python -m tests.soak`."""
