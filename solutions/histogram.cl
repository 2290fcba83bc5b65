#define BINS 16

__kernel void histogram(__global const int *x, __global int *bins, int n) {
    __local int mine[BINS];
    int i = get_global_id(0), l = get_local_id(0);
    if (l < BINS) mine[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < n) atomic_inc(&mine[x[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < BINS) atomic_add(&bins[l], mine[l]);
}
