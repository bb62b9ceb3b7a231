"""Verification of any design over corners and mismatch: noise, distortion, trimming and yield."""
