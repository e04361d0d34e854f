"""What configuration says about a call: how its inputs are filled or asked for, and what follows it."""
