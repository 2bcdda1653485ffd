"""Runs the model for many listeners at once: the scheduler, and the backends that it steps."""
