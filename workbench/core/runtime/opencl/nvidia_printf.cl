// NVIDIA's printf buffer drops text silently once full, and a million calls take minutes.
// So only the first calls print, and the others are counted. OpenCL C 1.2 has no program-scope
// variables, but PTX has.
__asm__(".global .align 8 .u64 wb_printf_calls;");

static inline bool wb_may_print(void) {
    ulong earlier;
    __asm__ volatile("atom.global.add.u64 %0, [wb_printf_calls], 1;" : "=l"(earlier));
    return earlier < WB_MOST_PRINTF_CALLS;
}

__kernel void wb_take_printf_calls(__global ulong *calls) {
    ulong count;
    __asm__ volatile("atom.global.exch.b64 %0, [wb_printf_calls], 0;" : "=l"(count));
    *calls = count;
}

#define printf wb_may_print() && printf
