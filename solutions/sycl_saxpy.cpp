#include <sycl/sycl.hpp>

void sycl_saxpy(sycl::nd_item<1> item, float a, const float *x, float *y, int n) {
    int i = item.get_global_id(0);
    if (i < n) y[i] += a * x[i];
}
