// Wrong: it steps by one float for each pixel, not by three.
__kernel void grey(__global const float *rgb, __global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = 0.299f * rgb[i] + 0.587f * rgb[i + 1] + 0.114f * rgb[i + 2];
}
