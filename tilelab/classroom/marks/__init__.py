"""From what the checks found to marks that count: a person's decisions, and their record."""
