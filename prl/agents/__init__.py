"""Learners and their evaluation, for each kind of approximator."""
