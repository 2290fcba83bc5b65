// Kernels that hold N values in registers and declare L floats of local memory.
#define PRESSURE(N, L) \
    __kernel void pressure_##N##_##L(__global float *data, __local float *given, int rounds) { \
        __local float declared[L]; \
        float held[N]; \
        size_t i = get_global_id(0), j = get_local_id(0); \
        _Pragma("unroll") for (int k = 0; k < N; k++) held[k] = data[i + k]; \
        declared[j % L] = given[j] = held[0]; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        _Pragma("unroll 1") for (int r = 0; r < rounds; r++) { \
            _Pragma("unroll") for (int k = 0; k < N; k++) held[k] = held[k] * held[(k + 1) % N] + 1.0f; \
        } \
        float sum = declared[rounds % L] + given[rounds]; \
        _Pragma("unroll") for (int k = 0; k < N; k++) sum += held[k]; \
        data[i] = sum; \
    }

PRESSURE(2, 1)
PRESSURE(4, 3001)
PRESSURE(24, 256)
PRESSURE(34, 8)
PRESSURE(48, 1700)
PRESSURE(60, 4096)
PRESSURE(76, 33)
PRESSURE(100, 1024)
PRESSURE(150, 2000)
PRESSURE(230, 16)

__kernel void light(__global float *data) { data[get_global_id(0)] += 1.0f; }
