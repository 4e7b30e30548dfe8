"""The core: the cycle (recover, track, steer, submit) and the loops that repeat it."""
