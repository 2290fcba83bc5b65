// Everything.
#pragma once

#include <sycl/sycl.hpp>

#include <workbench/tier2.hpp>
