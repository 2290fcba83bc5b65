// Wrong: the spare work-items add the last element again, not 0.
#include <sycl/sycl.hpp>

void sycl_group_sum(sycl::nd_item<1> item, const float *x, float *sums, int n) {
    int i = item.get_global_id(0);
    float sum = sycl::reduce_over_group(item.get_group(), x[i < n ? i : n - 1], sycl::plus<>());
    if (item.get_local_id(0) == 0) sums[item.get_group(0)] = sum;
}
