"""How the agents are doing: what each ended run counts for, the totals, and their charts."""
