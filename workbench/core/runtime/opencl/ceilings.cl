// Kernels that do one thing as fast as a device can. WIDTH is the device's own vector width for floats.
#define JOIN(a, b) a##b
#define VECTOR(type, width) JOIN(type, width)
#ifdef FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Memory that was never written, or that compresses well, can be read faster than real data.
__kernel void scramble(__global float *data) {
    uint bits = (uint)get_global_id(0) * 2654435761u;
    data[get_global_id(0)] = as_float((bits ^ bits >> 15) >> 9 | 0x3f800000);
}

// A work-item takes STEPS vectors, `stride` apart. Its neighbours take the vectors next to them.
#define MOVING(name, type, hint, STEPS, first, stride) \
    __kernel hint void read_##name(__global type *data, float never) { \
        type sum = 0; \
        for (int k = 0; k < STEPS; k++) sum += data[first + k * stride]; \
        if (any(sum == never)) data[0] = sum; \
    } \
    __kernel hint void update_##name(__global type *data, float never) { \
        type held[STEPS]; \
        for (int k = 0; k < STEPS; k++) held[k] = data[first + k * stride]; \
        for (int k = 0; k < STEPS; k++) data[first + k * stride] = held[k] * never; \
    }
#define IN_GROUP(STEPS) (get_group_id(0) * get_local_size(0) * STEPS + get_local_id(0))

#ifdef CPU
// The hint keeps Intel's compiler from vectorizing across work-items what is a vector already.
#define WIDE __attribute__((vec_type_hint(float16)))
MOVING(near, float16, WIDE, 1, get_global_id(0), 0)
MOVING(apart, float16, WIDE, 4, get_global_id(0), get_global_size(0))
MOVING(far, float16, WIDE, 8, get_global_id(0), get_global_size(0))
#else
MOVING(near, float4, , 1, get_global_id(0), 0)
MOVING(apart, float4, , 4, IN_GROUP(4), get_local_size(0))
MOVING(far, float4, , 8, IN_GROUP(8), get_local_size(0))
#endif

// Twelve independent chains hide the latency of a multiply-add, and fit in sixteen registers.
#define CHAINS(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11)
#define START(n) x##n = seed + n,
#define STEP(n) x##n = x##n * a + a;
#define SUM(n) +x##n
#define FOUR(code) code code code code
#define COMPUTING(name, type, hint) \
    __kernel hint void name(__global type *data, int rounds) { \
        type seed = data[get_local_id(0)], a = data[1], CHAINS(START) sum; \
        for (int k = 0; k < rounds; k++) { FOUR(FOUR(CHAINS(STEP))) } \
        sum = CHAINS(SUM); \
        data[get_global_id(0) + 1024] = sum; \
    }

COMPUTING(float_scalar, float, )
#ifdef CPU
COMPUTING(float_vector, VECTOR(float, WIDTH), __attribute__((vec_type_hint(VECTOR(float, WIDTH)))))
#endif
#ifdef FP64
COMPUTING(double_scalar, double, )
#ifdef CPU
COMPUTING(double_vector, VECTOR(double, HALF_WIDTH), __attribute__((vec_type_hint(VECTOR(double, HALF_WIDTH)))))
#endif
#endif

__kernel void nothing(__global float *data) {}
