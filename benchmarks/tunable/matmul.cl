#ifndef ROWS
#define ROWS 1
#endif

// Each work-item computes ROWS elements of one column.
__kernel void matmul(__global const float *A, __global const float *B, __global float *C, int n) {
    int column = get_global_id(0), top = get_global_id(1) * ROWS;
    float sum[ROWS];
    for (int r = 0; r < ROWS; r++) sum[r] = 0;
    for (int k = 0; k < n; k++) {
        float b = B[k * n + column];
        for (int r = 0; r < ROWS; r++) sum[r] += A[(top + r) * n + k] * b;
    }
    for (int r = 0; r < ROWS; r++) C[(top + r) * n + column] = sum[r];
}
