#ifndef ROWS
#define ROWS 1
#endif

// The mean of each element and its four neighbours. `grid` has a border of one element.
__kernel void stencil(__global const float *grid, __global float *mean, int n) {
    int x = get_global_id(0), top = get_global_id(1) * ROWS, width = n + 2;
    for (int r = 0; r < ROWS; r++) {
        int i = (top + r + 1) * width + x + 1;
        mean[(top + r) * n + x] = 0.2f * (grid[i] + grid[i - 1] + grid[i + 1] + grid[i - width] + grid[i + width]);
    }
}
