__kernel void reverse(__global float *x, int n) {
    int i = get_global_id(0);
    if (i >= n / 2) return;
    float first = x[i];
    x[i] = x[n - 1 - i];
    x[n - 1 - i] = first;
}
