"""Finite worlds: their files, their exact solutions, and the lab's commands."""
