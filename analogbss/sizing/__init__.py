"""The sizing flow that all design kinds share: requirements and yield optimisation."""
