__kernel void difference(__global const float *x, __global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = i + 1 < n ? x[i + 1] - x[i] : 0;
}
