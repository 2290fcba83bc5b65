// Reports a function's parameter types while it compiles, for either SYCL compiler.
//
// The report is JSON, built by constant evaluation. It leaves the compiler as the template arguments
// in a deprecation warning, so reading it takes no launch and no second pass.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace workbench {

struct text {
  char chars[1 << 14] = {};
  int size = 0;
  bool usable = true;
  constexpr void refuse(const char *why) {
    usable = false;
    *this << "{\"kind\":\"refused\",\"why\":\"" << why << "\"}";
  }
  constexpr text &operator<<(const char *more) {
    while (*more) chars[size++] = *more++;
    return *this;
  }
  constexpr text &operator<<(std::size_t number) {
    if (number > 9) *this << number / 10;
    chars[size++] = '0' + number % 10;
    return *this;
  }
};

// Vectors and arrays are known by their members, so that their headers are not needed here.
template <class T, class = void> constexpr bool is_vector = false;
template <class T>
constexpr bool is_vector<T, std::void_t<typename T::element_type, decltype(T::byte_size())>> = true;
template <class T, class = void> constexpr bool is_sequence = false;
template <class T>
constexpr bool is_sequence<
    T, std::enable_if_t<T{}.size() * sizeof(typename T::value_type) == sizeof(T)>> = true;
template <class T, class = void> constexpr bool is_complex = false;
template <class T>
constexpr bool is_complex<T, std::enable_if_t<sizeof(std::declval<T>().imag()) * 2 == sizeof(T),
                                              std::void_t<typename T::value_type>>> = true;
template <class T> constexpr bool is_half = std::is_same_v<T, sycl::half>;

template <class T> constexpr void describe_type(text &out);

// Takes the printf calls of __builtin_dump_struct. It opens up nested aggregates itself.
struct members {
  text &out;
  const void *start;

  template <class... Ignored> constexpr void operator()(const char *format, const Ignored &...) const {
    while (format[1]) ++format;
    if (format[-1] == '}') out << "null]},";
    if (format[-1] == '{') out << "\"fields\":[";
    if (format[0] == 's') out << "{";
  }
  template <class A, class B, class C>
  constexpr void operator()(const char *, const A &, const B &, const C &name) const {
    out << "{\"name\":\"" << name << "\",";
  }
  template <class A, class B, class C, class Member>
  constexpr void operator()(const char *format, const A &, const B &, const C &name, const Member &member) const {
    const bool by_address = format[10] == '*';
    if constexpr (std::is_pointer_v<Member>)
      if (by_address) return field(name, member);
    field(name, &member);
  }
  // A bit-field. Not constexpr, which makes its struct opaque.
  template <class A, class B, class C, class Width, class Bits>
  void operator()(const char *, const A &, const B &, const C &, const Width &, const Bits &) const {}

  template <class Member> constexpr void field(const char *name, const Member *member) const {
    // Under __builtin_constant_p the compiler folds the casts that constant expressions forbid.
    const std::size_t offset = __builtin_constant_p((const char *)member - (const char *)start)
                                   ? (const char *)member - (const char *)start
                                   : 0;
    out << "{\"name\":\"" << name << "\",\"offset\":" << offset << ",\"type\":";
    describe_type<std::remove_cv_t<Member>>(out);
    out << "},";
  }
};

template <class T> union unbuilt {
  char nothing;
  T value;
  constexpr unbuilt() : nothing() {}
};

template <class T> constexpr bool describe_members(text &out) {
  unbuilt<T> object;
  __builtin_dump_struct(&object.value, (members{out, &object}));
  return true;
}

template <class T, class = void> constexpr bool is_transparent = false;
template <class T>
constexpr bool is_transparent<T, std::enable_if_t<describe_members<T>(text{} << "")>> = true;

template <class T> constexpr void describe_type(text &out) {
  if constexpr (std::is_void_v<T>) {
    out << "{\"kind\":\"void\"}";
  } else if constexpr (std::is_reference_v<T>) {
    out.refuse("is a reference that is not const");
  } else if constexpr (std::is_enum_v<T>) {
    describe_type<std::underlying_type_t<T>>(out);
  } else if constexpr (std::is_arithmetic_v<T> || is_half<T> || is_complex<T>) {
    const char *kind = std::is_same_v<T, bool>  ? "b"
                       : is_complex<T>          ? "c"
                       : !std::is_integral_v<T> ? "f"
                       : std::is_signed_v<T>    ? "i"
                                                : "u";
    out << "{\"kind\":\"" << kind << "\",\"size\":" << sizeof(T) << "}";
  } else if constexpr (std::is_array_v<T>) {
    out << "{\"kind\":\"array\",\"count\":" << std::extent_v<T> << ",\"of\":";
    describe_type<std::remove_cv_t<std::remove_extent_t<T>>>(out);
    out << "}";
  } else if constexpr (is_vector<T>) {
    out << "{\"kind\":\"vector\",\"count\":" << T::size() << ",\"of\":";
    describe_type<typename T::element_type>(out);
    out << "}";
  } else if constexpr (!std::is_class_v<T> && !std::is_union_v<T>) {
    out.refuse("holds a pointer");
  } else if constexpr (!std::is_trivially_copyable_v<T>) {
    out.refuse("cannot be copied as bytes");
  } else if constexpr (is_sequence<T>) {
    describe_type<typename T::value_type[T{}.size()]>(out);
  } else {
    out << "{\"kind\":\"struct\",\"size\":" << sizeof(T) << ",\"layout\":[";
    if constexpr (is_transparent<T>) describe_members<T>(out);
    out << "null]}";
  }
}

// How a parameter is passed. kernel.hpp adds local memory.
template <class P> struct passing {
  static constexpr const char *space = "private";
  using element = P;
};
template <class T> struct passing<T *> {
  static constexpr const char *space = "global";
  using element = T;
};
template <class T> struct passing<const T &> : passing<T> {};
template <class T> struct passing<T &&> : passing<T> {};

template <class P> constexpr void describe_parameter(text &out) {
  using T = typename passing<P>::element;
  out << "{\"space\":\"" << passing<P>::space << "\",\"const\":" << (std::is_const_v<std::remove_all_extents_t<T>> ? "true" : "false")
      << ",\"type\":";
  describe_type<std::remove_cv_t<T>>(out);
  out << "},";
}

template <class... P> constexpr text describe(std::size_t index, std::size_t dimensions = 0, bool grouped = false) {
  text out;
  out << "{\"index\":" << index << ",\"dimensions\":" << dimensions
      << ",\"grouped\":" << (grouped ? "true" : "false") << ",\"parameters\":[";
  (describe_parameter<P>(out), ...);
  return out << "null]}";
}

template <class... P> struct overload {
  template <class R> static constexpr auto of(R (*function)(P...)) { return function; }
};

template <int... Chars> struct [[deprecated]] workbench_report {};

} // namespace workbench

#pragma clang diagnostic push
#pragma clang diagnostic warning "-Wdeprecated-declarations"
namespace workbench {
template <const text &Text, int... I> constexpr bool report(std::integer_sequence<int, I...>) {
  return sizeof(workbench_report<Text.chars[I]...>);
}
} // namespace workbench
#pragma clang diagnostic pop
