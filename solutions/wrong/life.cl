// Wrong: the remainder of -1 is -1, so the left edge does not wrap.
__kernel void life(__global const int *x, __global int *y, int width, int height) {
    int column = get_global_id(0), row = get_global_id(1);
    if (column >= width || row >= height) return;
    int self = x[row * width + column], around = -self;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            around += x[(row + dy + height) % height * width + (column + dx) % width];
    y[row * width + column] = around == 3 || (around == 2 && self);
}
