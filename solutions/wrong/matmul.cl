// Wrong: it walks along a row of B, not down a column.
__kernel void matmul(__global const float *A, __global const float *B, __global float *C,
                     int m, int n, int k) {
    int column = get_global_id(0), row = get_global_id(1);
    if (column >= n || row >= m) return;
    float sum = 0;
    for (int j = 0; j < k; j++) sum += A[row * k + j] * B[column * k + j];
    C[row * n + column] = sum;
}
