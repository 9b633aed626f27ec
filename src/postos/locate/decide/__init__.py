"""Stage 4: apply the verdicts, choose each pin, confirm it and explain it."""
