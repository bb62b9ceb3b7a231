"""The behavioural engine: operating point, AC and transient analyses of any `Circuit`."""

from analogbss.simulation.behavioural.testbench import BehaviouralTestbench

__all__ = ["BehaviouralTestbench"]
