// Adds vectors, half precision and the standard algorithms.
#pragma once

#include <workbench/tier0.hpp>

#include <algorithm>
#include <sycl/detail/vector_convert.hpp>
#include <sycl/marray.hpp>
#include <sycl/vector.hpp>
