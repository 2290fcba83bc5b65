"""The OpenCL back end, and the device memory that all languages share. Workers alone import it."""
