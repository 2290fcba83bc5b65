// What icpx precompiles. Up to 2025.3 it cannot read four of its built-ins back from a precompiled
// header, so their uses go through templates that after_precompiled.hpp defines.
namespace workbench {
template <class T> struct counts;
template <class T, unsigned long I> struct field;
template <class T, unsigned long I> struct base;
} // namespace workbench

#define __builtin_num_fields(T) ::workbench::counts<T>::fields
#define __builtin_num_bases(T) ::workbench::counts<T>::bases
#define __builtin_field_type(T, I) ::workbench::field<T, I>::value
#define __builtin_base_type(T, I) ::workbench::base<T, I>::value

#include <sycl/sycl.hpp>

#undef __builtin_num_fields
#undef __builtin_num_bases
#undef __builtin_field_type
#undef __builtin_base_type
