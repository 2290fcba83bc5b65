// Oclgrind's tracking of uninitialized values fails on built-ins that write through a private pointer.
#define WB_TWO_RESULTS(x, p, first, second) ({ __typeof__(*(p) + 0) wb_x = (x); *(p) = second; first; })
#define sincos(x, p) WB_TWO_RESULTS(x, p, sin(wb_x), cos(wb_x))
#define fract(x, p) WB_TWO_RESULTS(x, p, fmin(wb_x - floor(wb_x), nextafter(wb_x * 0 + 1, wb_x * 0)), floor(wb_x))
#define modf(x, p) WB_TWO_RESULTS(x, p, wb_x - trunc(wb_x), trunc(wb_x))
#define frexp(x, p) ({ \
    __typeof__((x) + 0) wb_x = (x); \
    __typeof__(*(p) + 0) wb_e = ilogb(wb_x); \
    wb_e = wb_e == FP_ILOGB0 || wb_e == FP_ILOGBNAN ? 0 : wb_e + 1; \
    *(p) = wb_e; \
    ldexp(wb_x, -wb_e); \
})
