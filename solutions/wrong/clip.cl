// Wrong: values between the limits are never written.
__kernel void clip(__global const float *x, __global float *y, float low, float high, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    if (x[i] < low) y[i] = low;
    if (x[i] > high) y[i] = high;
}
