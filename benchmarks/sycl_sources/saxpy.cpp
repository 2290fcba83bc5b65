void saxpy(sycl::nd_item<1> item, float a, const float *x, float *y) {
    size_t i = item.get_global_id(0);
    y[i] += a * x[i];
}
