__kernel void grey(__global const float *rgb, __global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = 0.299f * rgb[3 * i] + 0.587f * rgb[3 * i + 1] + 0.114f * rgb[3 * i + 2];
}
