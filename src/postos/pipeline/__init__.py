"""The workspace, and the steps in order."""
