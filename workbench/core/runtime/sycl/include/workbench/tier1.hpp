// Adds math and vectors.
#pragma once

#include <workbench/tier0.hpp>

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <stdlib.h> // Gives ::abs its floating-point overloads, as the full header does.
#include <sycl/builtins.hpp>
#include <sycl/detail/vector_convert.hpp>
#include <sycl/ext/oneapi/experimental/builtins.hpp>
#include <sycl/marray.hpp>
#include <sycl/vector.hpp>

#include <workbench/printf.hpp>
