// Preloaded into a whole program: has its output come line by line, and times its kernels with
// OpenCL's events. At exit it writes "launches nanoseconds name" for each to WORKBENCH_TRACE_FD.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cxxabi.h>
#include <deque>
#include <dlfcn.h>
#include <map>
#include <mutex>
#include <string>
#include <unistd.h>
#include <vector>

namespace {

using Handle = void *;
// From cl.h, which the machine may not have.
constexpr uint64_t queue_properties = 0x1093, profiling = 2;
constexpr unsigned function_name = 0x1190, execution_status = 0x11D3, command_start = 0x1282, command_end = 0x1283;

template <class Result = int, class... Arguments> Result opencl(const char *name, Arguments... arguments) {
  static void *loader = dlopen("libOpenCL.so.1", RTLD_LAZY);
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(loader, name))(arguments...);
}

template <class T> bool ask(const char *function, Handle object, unsigned what, T &answer) {
  return !opencl(function, object, what, sizeof answer, &answer, (size_t *)nullptr);
}

struct Total {
  std::string name;
  unsigned long launches = 0, nanoseconds = 0;
};

struct Trace {
  std::mutex lock;
  std::vector<Total> totals;
  std::map<std::string, size_t> places;
  std::deque<std::pair<Handle, size_t>> pending;

  void collect(bool last) {
    for (; !pending.empty(); pending.pop_front()) {
      auto [event, place] = pending.front();
      int status = 1;
      uint64_t start, end;
      if (ask("clGetEventInfo", event, execution_status, status) && status > 0 && !last) return;
      if (!status && ask("clGetEventProfilingInfo", event, command_start, start) &&
          ask("clGetEventProfilingInfo", event, command_end, end)) {
        ++totals[place].launches;
        totals[place].nanoseconds += end - start;
      }
      opencl("clReleaseEvent", event);
    }
  }
};
Trace &trace = *new Trace;

void report() {
  std::lock_guard guard(trace.lock);
  trace.collect(true);
  const char *fd = getenv("WORKBENCH_TRACE_FD");
  for (const auto &total : trace.totals) {
    char *plain = abi::__cxa_demangle(total.name.c_str(), nullptr, nullptr, nullptr);
    if (fd && total.launches)
      dprintf(atoi(fd), "%lu %lu %s\n", total.launches, total.nanoseconds, plain ? plain : total.name.c_str());
    free(plain);
  }
}

__attribute__((constructor)) void start() {
  setvbuf(stdout, nullptr, _IOLBF, 1 << 16);
  unsetenv("LD_PRELOAD");
}

} // namespace

extern "C" Handle clCreateCommandQueueWithProperties(Handle context, Handle device, const uint64_t *given, int *error) {
  std::vector<uint64_t> properties{queue_properties, profiling};
  for (; given && *given; given += 2) {
    if (*given == queue_properties)
      properties[1] |= given[1];
    else
      properties.insert(properties.end(), given, given + 2);
  }
  properties.push_back(0);
  return opencl<Handle>("clCreateCommandQueueWithProperties", context, device, properties.data(), error);
}

extern "C" int clEnqueueNDRangeKernel(Handle queue, Handle kernel, unsigned dimensions, const size_t *offset,
                                      const size_t *global, const size_t *local, unsigned waits,
                                      const Handle *after, Handle *theirs) {
  Handle event;
  if (int error = opencl("clEnqueueNDRangeKernel", queue, kernel, dimensions, offset, global, local, waits, after, &event))
    return error;
  if (theirs) opencl("clRetainEvent", *theirs = event);
  size_t length = 1;
  opencl("clGetKernelInfo", kernel, function_name, size_t{0}, (void *)nullptr, &length);
  std::string name(length, '\0');
  opencl("clGetKernelInfo", kernel, function_name, length, name.data(), (size_t *)nullptr);

  // Registered after the runtime's own clean-up, it runs before that.
  [[maybe_unused]] static int registered = atexit(report);
  std::lock_guard guard(trace.lock);
  auto [known, added] = trace.places.emplace(name, trace.totals.size());
  if (added) trace.totals.push_back({name});
  trace.collect(false);
  trace.pending.emplace_back(event, known->second);
  return 0;
}
