"""Sarsa(lambda) with the minimum merge, as others would write it. They do not import prl."""
