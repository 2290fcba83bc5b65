// Wrong: it adds to whatever y held.
__kernel void matvec(__global const float *A, __global const float *x, __global float *y, int m, int n) {
    int row = get_global_id(0);
    if (row >= m) return;
    float sum = 0;
    for (int j = 0; j < n; j++) sum += A[row * n + j] * x[j];
    y[row] += sum;
}
