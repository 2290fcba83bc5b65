// Wrong: the rows of y are as long as those of x only if the matrix is square.
__kernel void transpose(__global const float *x, __global float *y, int width, int height) {
    int column = get_global_id(0), row = get_global_id(1);
    if (column < width && row < height) y[column * width + row] = x[row * width + column];
}
