"""Finding out whether this machine can run kernels, and what to do if not."""
