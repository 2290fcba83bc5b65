#include <sycl/sycl.hpp>

void sycl_scan(sycl::nd_item<1> item, const float *x, float *y, int n) {
    int i = item.get_global_id(0);
    float sum = sycl::inclusive_scan_over_group(item.get_group(), i < n ? x[i] : 0.0f, sycl::plus<>());
    if (i < n) y[i] = sum;
}
