"""Programs, kernels, launches and their arguments."""
