// Wrong: the spare work-items of the last work-group write past the end.
__kernel void square(__global const float *x, __global float *y, int n) {
    int i = get_global_id(0);
    y[i] = x[i] * x[i];
}
