// The run-time compiler accepts C's printf in a kernel, and then ends the process. This sends every
// spelling of the name to the device's own.
#pragma once

#include <cstdio>
#include <sycl/__spirv/spirv_ops_runtime.hpp>

// The compiler follows the format through one wrapper only, so this cannot call SYCL's.
template <typename Format, typename... Values> int workbench_printf(const Format *format, Values... values) {
  return __spirv_ocl_printf(format, values...);
}

namespace std {
using ::workbench_printf;
}
namespace sycl {
inline namespace _V1 {
namespace ext::oneapi::experimental {
using ::workbench_printf;
}
} // namespace _V1
} // namespace sycl

#define printf(...) workbench_printf(__VA_ARGS__)
