// Indexing only.
#pragma once

#include <workbench/kernel.hpp>
