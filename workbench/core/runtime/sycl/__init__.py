"""SYCL: kernels from the run-time compiler, and programs and host functions from a full one."""
