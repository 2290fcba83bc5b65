#define TILE 8

__kernel void tiled_matmul(__global const float *A, __global const float *B, __global float *C,
                           int m, int n, int k) {
    __local float a[TILE][TILE], b[TILE][TILE];
    int lx = get_local_id(0), ly = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < k; start += TILE) {
        a[ly][lx] = row < m && start + lx < k ? A[row * k + start + lx] : 0;
        b[ly][lx] = column < n && start + ly < k ? B[(start + ly) * n + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < TILE; j++) sum += a[ly][j] * b[j][lx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (column < n && row < m) C[row * n + column] = sum;
}
