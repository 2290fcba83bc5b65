"""What is built on kernels: fused expressions, and launches split over devices."""
