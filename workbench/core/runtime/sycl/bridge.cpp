// What dpctl does not offer yet. bridge.py is the only caller.
#include <sycl/backend.hpp>
#include <sycl/kernel_bundle.hpp>
#include <sycl/properties/queue_properties.hpp>
#include <sycl/queue.hpp>

namespace syclexp = sycl::ext::oneapi::experimental;
constexpr auto opencl = sycl::backend::opencl;
using Sink = void (*)(const void *data, size_t size);
using Take = void (*)(void *object);

template <class Work> static auto guarded(Sink log, Work work) -> decltype(work()) try {
  return work();
} catch (const std::exception &error) {
  log(error.what(), std::strlen(error.what()));
  return {};
}

// `headers` holds a name and a text in turn. It and `options` end with a null pointer.
extern "C" bool compile(Sink log, sycl::queue *queue, const char *source, const char **headers,
                        const char **options, Take program, Sink image) {
  return guarded(log, [&] {
    syclexp::include_files files;
    for (; *headers; headers += 2) files.add(headers[0], headers[1]);
    syclexp::build_options flags;
    for (; *options; ++options) flags.add(*options);
    std::string text;
    auto input = syclexp::create_kernel_bundle_from_source(queue->get_context(), syclexp::source_language::sycl,
                                                           source, syclexp::properties{files});
    auto bundle = syclexp::build(input, {queue->get_device()}, syclexp::properties{flags, syclexp::save_log{&text}});
    for (cl_program built : sycl::get_native<opencl>(bundle)) program(built);
    for (const auto &part : bundle) {
      auto bytes = part.ext_oneapi_get_backend_content();
      image(bytes.data(), bytes.size());
    }
    log(text.data(), text.size());
    return true;
  });
}

extern "C" sycl::queue *adopt(Sink log, cl_context context, cl_command_queue queue) {
  return guarded(log, [&] {
    auto rethrow = [](const sycl::exception_list &errors) {
      for (const auto &error : errors) std::rethrow_exception(error);
    };
    // The public make_queue takes no properties, and its queues refuse to give times.
    sycl::property_list properties{sycl::property::queue::in_order{}, sycl::property::queue::enable_profiling{}};
    return new sycl::queue(sycl::detail::make_queue(reinterpret_cast<ur_native_handle_t>(queue), 0,
                                                    sycl::make_context<opencl>(context), nullptr, true,
                                                    properties, rethrow, opencl));
  });
}

extern "C" bool wrap(Sink log, sycl::queue *queue, cl_kernel kernel, Take copy) {
  return guarded(log, [&] {
    auto made = sycl::make_kernel<opencl>(kernel, queue->get_context());
    return copy(&made), true;
  });
}

extern "C" cl_command_queue native_queue(Sink log, sycl::queue *queue) {
  return guarded(log, [&] { return sycl::get_native<opencl>(*queue); });
}

// dpctl's own wait drops errors.
extern "C" bool finish(Sink log, sycl::event *event) {
  return guarded(log, [&] { return event->wait_and_throw(), true; });
}
