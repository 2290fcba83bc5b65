// Indexing, scalar math and printing.
#pragma once

#include <workbench/kernel.hpp>

#include <cassert>
#include <cfloat>
#include <climits>
#include <limits>
#include <stdlib.h> // Gives ::abs its floating-point overloads, as the full header does.
#include <sycl/builtins.hpp>

#include <workbench/printf.hpp>
