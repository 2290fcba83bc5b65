void work(sycl::nd_item<1> item, const float *x, float *y, float *tile) {
    size_t own = item.get_local_id(0), last = item.get_local_range(0) - 1;
    tile[own] = x[item.get_global_id(0)] + EDIT;
    sycl::group_barrier(item.get_group());
    float sum = sycl::reduce_over_group(item.get_group(), tile[own] * tile[last - own], sycl::plus<>());
    if (own == 0)
        sycl::atomic_ref<float, sycl::memory_order::relaxed, sycl::memory_scope::device>(y[0]) += sum;
}
