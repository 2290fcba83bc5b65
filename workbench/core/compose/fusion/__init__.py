"""`fuse`: trace a function into a graph, plan its kernels, tile them and write their source."""
