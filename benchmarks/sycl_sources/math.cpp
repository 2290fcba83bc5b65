void work(sycl::nd_item<1> item, const float *x, float *y) {
    size_t i = item.get_global_id(0);
    y[i] = sycl::exp(-x[i]) * sycl::sin(x[i]) + sycl::sqrt(x[i]) + EDIT;
}
