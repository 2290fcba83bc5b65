// Exports functions of a sycl::queue, for host_process.py to call.
#pragma once

#include <sycl/sycl.hpp>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <map>
#include <string>

#include <workbench/describe.hpp>

namespace workbench {

// A value's bytes, or an array.
struct block {
  void *data;
  std::size_t size;
};

inline sycl::queue &shared_queue() {
  static auto *queue = [] {
    auto rethrow = [](sycl::exception_list errors) {
      for (const auto &error : errors) std::rethrow_exception(error);
    };
    auto *made = new sycl::queue(sycl::default_selector_v, rethrow,
                                 {sycl::property::queue::in_order{}, sycl::property::queue::enable_profiling{}});
#ifdef SYCL_IMPLEMENTATION_ONEAPI
    // Compile the kernels now, or the first call's time would be the compiler's.
    if (sycl::has_kernel_bundle<sycl::bundle_state::executable>(made->get_context()))
      sycl::get_kernel_bundle<sycl::bundle_state::executable>(made->get_context());
#endif
    return made;
  }();
  return *queue;
}

// Stands shared memory in for the arrays where the device cannot use ours.
class arrays {
  sycl::queue &queue;
  const bool in_place;
  std::map<void *, block> copies;

public:
  arrays(sycl::queue &queue, bool in_place)
      : queue(queue), in_place(in_place && queue.get_device().has(sycl::aspect::usm_system_allocations)) {}
  ~arrays() {
    for (auto &[original, copy] : copies) {
      std::memcpy(original, copy.data, copy.size);
      sycl::free(copy.data, queue);
    }
  }
  void *reachable(block array) {
    if (in_place || !array.size) return array.data;
    if (!copies.count(array.data)) {
      void *copy = sycl::aligned_alloc_shared(128, array.size, queue);
      if (!copy) throw std::bad_alloc();
      copies[array.data] = {std::memcpy(copy, array.data, array.size), array.size};
    }
    return copies[array.data].data;
  }
};

template <class T> T unpack(arrays &memory, block given) {
  if constexpr (std::is_pointer_v<T>)
    return static_cast<T>(memory.reachable(given));
  else {
    unbuilt<std::remove_const_t<T>> copy;
    std::memcpy((void *)&copy.value, given.data, sizeof(T));
    return copy.value;
  }
}

template <int Index, class Function> struct exported;
template <int Index, class Result, class Queue, class... P> struct exported<Index, Result (*)(Queue, P...) noexcept>
    : exported<Index, Result (*)(Queue, P...)> {};
template <int Index, class Result, class Queue, class... P> struct exported<Index, Result (*)(Queue, P...)> {
  static constexpr text description = describe<P...>(Index);
  static_assert(report<description>(std::make_integer_sequence<int, description.size>{}));

  template <std::size_t... I>
  static double timed(Result (*function)(Queue, P...), const block *given, bool in_place, std::index_sequence<I...>) {
    auto &queue = shared_queue();
    arrays memory(queue, in_place);
    std::tuple<std::decay_t<P>...> values{unpack<std::decay_t<P>>(memory, given[I])...};
    const auto start = std::chrono::steady_clock::now();
    function(queue, std::get<I>(values)...);
    queue.wait_and_throw();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  // Returns what it threw, or null.
  static const char *call(Result (*function)(Queue, P...), const block *given, bool in_place, double *seconds) {
    static std::string thrown;
    thrown.clear();
    try {
      if constexpr (description.usable) *seconds = timed(function, given, in_place, std::index_sequence_for<P...>{});
    } catch (const std::exception &error) {
      thrown = std::string("an exception: ") + error.what();
    } catch (...) {
      thrown = "something that is no std::exception";
    }
    std::cout.flush();
    std::fflush(nullptr);
    return thrown.empty() ? nullptr : thrown.c_str();
  }
};

} // namespace workbench

#define WORKBENCH_EXPORT(INDEX, FUNCTION)                                                                      \
  extern "C" __attribute__((visibility("default"))) const char *workbench_call_##INDEX(                       \
      const ::workbench::block *given, bool in_place, double *seconds) {                                       \
    return ::workbench::exported<INDEX, decltype(+FUNCTION)>::call(FUNCTION, given, in_place, seconds);        \
  }
