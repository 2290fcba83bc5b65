// Wrong: the last work-item reads x[n]. It discards the value, so the result looks right.
__kernel void difference(__global const float *x, __global float *y, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    float step = x[i + 1] - x[i];
    y[i] = i + 1 < n ? step : 0;
}
