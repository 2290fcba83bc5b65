"""The engine in the user's process, on a pyopencl or dpctl queue that the user hands over."""
