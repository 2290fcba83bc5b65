// The run-time compiler crashes on oneAPI's group_local_memory. This gives each call in the source
// a work_group_static instead.
#pragma once

#include <new>
#include <sycl/ext/oneapi/work_group_static.hpp>
#include <sycl/group_barrier.hpp>
#include <sycl/multi_ptr.hpp>

namespace sycl {
inline namespace _V1 {
namespace ext::oneapi {

template <int Call> struct workbench_group_local {
  template <class T> struct alignas(T) bytes {
    char room[sizeof(T)];
  };
  template <class T> using pointer = multi_ptr<T, access::address_space::local_space, access::decorated::legacy>;

  template <class T, class Group> static pointer<T> for_overwrite(Group group) {
    static experimental::work_group_static<bytes<T>> memory;
    if constexpr (!std::is_trivially_default_constructible_v<T>) {
      if (group.leader()) new (&memory) T;
      group_barrier(group);
    }
    return (__attribute__((opencl_local)) T *)&memory;
  }

  template <class T, class Group, class... Values> static pointer<T> initialized(Group group, Values &&...values) {
    static experimental::work_group_static<bytes<T>> memory;
    if (group.leader()) new (&memory) T{std::forward<Values>(values)...};
    group_barrier(group);
    return (__attribute__((opencl_local)) T *)&memory;
  }
};

} // namespace ext::oneapi
} // namespace _V1
} // namespace sycl

#define group_local_memory_for_overwrite workbench_group_local<__COUNTER__>::template for_overwrite
#define group_local_memory workbench_group_local<__COUNTER__>::template initialized
