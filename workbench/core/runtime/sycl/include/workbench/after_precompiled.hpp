// Completes precompiled.hpp.
#ifdef __SYCL_DEVICE_ONLY__
#pragma clang system_header
namespace workbench {
template <class T> struct counts {
  static constexpr unsigned long fields = __builtin_num_fields(T), bases = __builtin_num_bases(T);
};
template <class T, unsigned long I> struct field {
  static decltype(__builtin_field_type(T, I)) value;
};
template <class T, unsigned long I> struct base {
  static decltype(__builtin_base_type(T, I)) value;
};
} // namespace workbench
#endif
