#include <sycl/sycl.hpp>

SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
void twice(int *x) { x[sycl::ext::oneapi::this_work_item::get_nd_item<1>().get_global_id(0)] *= 2; }
