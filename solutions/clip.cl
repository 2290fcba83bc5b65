__kernel void clip(__global const float *x, __global float *y, float low, float high, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = clamp(x[i], low, high);
}
