"""What a run did: a trace holds launches, a launch holds groups of programs, a group holds ops."""
