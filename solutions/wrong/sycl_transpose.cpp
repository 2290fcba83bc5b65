// Wrong: it takes the dimensions in OpenCL's order.
#include <sycl/sycl.hpp>

void sycl_transpose(sycl::nd_item<2> item, const float *x, float *y, int width, int height) {
    int column = item.get_global_id(0), row = item.get_global_id(1);
    if (row < height && column < width) y[column * height + row] = x[row * width + column];
}
