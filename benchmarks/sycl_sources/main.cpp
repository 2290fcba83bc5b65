// main ITEMS LAUNCHES [print]: runs `work`, and can print its median device time.
#include <sycl/sycl.hpp>

// KERNEL

template <class... Tile>
sycl::event launch(sycl::queue &queue, size_t items, const float *x, float *y,
                   void (*)(sycl::nd_item<1>, const float *, float *, Tile...)) {
    return queue.submit([&](sycl::handler &handler) {
        sycl::nd_range<1> range(items, 256);
        if constexpr (sizeof...(Tile)) {
            sycl::local_accessor<float> tile(256, handler);
            handler.parallel_for(range, [=](sycl::nd_item<1> item) { work(item, x, y, Tile(&tile[0])...); });
        } else {
            handler.parallel_for(range, [=](sycl::nd_item<1> item) { work(item, x, y, Tile()...); });
        }
    });
}

int main(int argc, char **argv) {
    namespace info = sycl::info::event_profiling;
    sycl::queue queue{sycl::property::queue::enable_profiling{}};
    size_t items = std::stoul(argv[1]);
    float *x = sycl::malloc_shared<float>(items, queue), *y = sycl::malloc_shared<float>(items, queue);
    std::fill_n(x, items, 1.f);
    std::fill_n(y, items, 0.f);
    std::vector<double> seconds(std::stoul(argv[2]));
    for (double &one : seconds) {
        sycl::event event = launch(queue, items, x, y, work);
        event.wait();
        one = 1e-9 * (event.get_profiling_info<info::command_end>() - event.get_profiling_info<info::command_start>());
    }
    std::sort(seconds.begin(), seconds.end());
    if (argc > 3) std::cout << seconds[seconds.size() / 2] << "\n";
}
