// Stands in for the host's command graphs, which work_group_memory.hpp includes for one name.
#pragma once

namespace sycl {
inline namespace _V1 {
class handler;
}
} // namespace sycl
