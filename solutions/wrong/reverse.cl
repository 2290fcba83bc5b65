// Wrong: two work-items swap each pair.
__kernel void reverse(__global float *x, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    float first = x[i];
    x[i] = x[n - 1 - i];
    x[n - 1 - i] = first;
}
