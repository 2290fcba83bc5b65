#define TILE 8

__kernel void tiled_transpose(__global const float *x, __global float *y, int width, int height) {
    __local float tile[TILE][TILE];
    int lx = get_local_id(0), ly = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    if (column < width && row < height) tile[ly][lx] = x[row * width + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    column = get_group_id(1) * TILE + lx;
    row = get_group_id(0) * TILE + ly;
    if (column < height && row < width) y[row * height + column] = tile[lx][ly];
}
