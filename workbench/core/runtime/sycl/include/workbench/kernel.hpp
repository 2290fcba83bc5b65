// Turns a function of an nd_item, item or id into a free-function kernel.
#pragma once

#include <sycl/ext/oneapi/free_function_kernel_properties.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/properties.hpp>
#include <sycl/khr/split_headers/version.hpp>

#include <workbench/describe.hpp>

namespace sycl {
inline namespace _V1 {
template <typename, int> class local_accessor;
namespace ext::oneapi::experimental {
template <typename, typename> class work_group_memory;
}
} // namespace _V1
} // namespace sycl

namespace workbench {

namespace oneapi = sycl::ext::oneapi;
using space = sycl::access::address_space;

template <class T, class Properties> struct passing<oneapi::experimental::work_group_memory<T[], Properties>> {
  static constexpr const char *space = "local";
  using element = T;
};
template <class T, class Properties> struct passing<oneapi::experimental::work_group_memory<T, Properties>> {
  static constexpr const char *space = "fixed";
  using element = T;
};
template <class T> struct passing<sycl::local_accessor<T, 1>> {
  static constexpr const char *space = "accessor";
  using element = T;
};
template <class T, space Space, sycl::access::decorated Decorated>
struct passing<sycl::multi_ptr<T, Space, Decorated>> {
  static constexpr const char *space = Space == workbench::space::local_space ? "local" : "global";
  using element = T;
};

// What the entry point takes for a parameter P, and how that becomes a P.
template <class P, bool Local> struct argument {
  using type = P;
  static P &get(type &given) { return given; }
};
template <class T> struct argument<T *, true> {
  using element = std::conditional_t<std::is_void_v<T>, char, std::remove_cv_t<std::remove_all_extents_t<T>>>;
  using type = oneapi::experimental::work_group_memory<element[], oneapi::experimental::empty_properties_t>;
  static T *get(type &given) { return (T *)&given; }
};
template <class T, space Space, sycl::access::decorated Decorated, bool Local>
struct argument<sycl::multi_ptr<T, Space, Decorated>, Local> {
  using raw = argument<T *, Space == space::local_space>;
  using type = typename raw::type;
  static auto get(type &given) {
    using P = sycl::multi_ptr<T, Space, Decorated>;
    return P((typename sycl::detail::DecoratedType<T, Space>::type *)raw::get(given));
  }
};

template <class First> struct position;
template <int N> struct position<sycl::nd_item<N>> {
  static constexpr int dimensions = N;
  static constexpr bool grouped = true;
  static auto get() { return oneapi::this_work_item::get_nd_item<N>(); }
};
template <int N> struct position<sycl::id<N>> {
  static constexpr int dimensions = N;
  static constexpr bool grouped = false;
  static auto get() { return oneapi::this_work_item::get_nd_item<N>().get_global_id(); }
};
template <int N, bool WithOffset> struct position<sycl::item<N, WithOffset>> : position<sycl::id<N>> {
  static sycl::item<N, WithOffset> get() {
    return sycl::detail::Builder::getElement(sycl::detail::declptr<sycl::item<N, true>>());
  }
};

// The place of the item in oneAPI's own form, whose kernels query it themselves.
template <int N> struct no_item {
  static constexpr int dimensions = N;
  static constexpr bool grouped = true;
};

// Bit i of Local is set if plain pointer i is to receive local memory.
template <int Index, auto Function, unsigned long long Local, class Position, class Indices, class... P>
struct entry;
template <int Index, auto Function, unsigned long long Local, class Position, std::size_t... I, class... P>
struct entry<Index, Function, Local, Position, std::index_sequence<I...>, P...> {
  static constexpr int dimensions = Position::dimensions;
  static constexpr text description = describe<P...>(Index, dimensions, Position::grouped);
  static_assert(report<description>(std::make_integer_sequence<int, description.size>{}));

  template <std::size_t J>
  using nth = argument<std::decay_t<__type_pack_element<J, P..., void>>, (J < 64 && Local >> J % 64 & 1)>;
  // A function that cannot be launched is only a helper: it gets an empty entry point.
  template <std::size_t J> using passed = std::conditional_t<description.usable, typename nth<J>::type, int>;

  static void call(passed<I> &...given) {
    if constexpr (!description.usable)
      return;
    else if constexpr (std::is_same_v<Position, no_item<dimensions>>)
      Function(nth<I>::get(given)...);
    else {
      auto where = Position::get();
      Function(where, nth<I>::get(given)...);
    }
  }
};

template <int Index, auto Function, unsigned long long Local, class First, class... P>
entry<Index, Function, Local, position<std::decay_t<First>>, std::index_sequence_for<P...>, P...>
with_item(void (*)(First, P...));

template <int Index, auto Function, unsigned long long Local, int N, class... P>
entry<Index, Function, Local, no_item<N>, std::index_sequence_for<P...>, P...> without_item(void (*)(P...));

} // namespace workbench
