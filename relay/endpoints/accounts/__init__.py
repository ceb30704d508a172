"""Creating, changing, finding and naming accounts."""
