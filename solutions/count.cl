__kernel void count(__global const float *x, float limit, __global int *total, int n) {
    int i = get_global_id(0);
    if (i < n && x[i] > limit) atomic_inc(total);
}
