"""Reviewers' verdicts, and the queue that waits for them."""
