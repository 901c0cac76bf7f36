"""The stand-ins that a fused function computes with, and the recording that they add to."""
