// An OpenCL driver that can only describe itself, and misbehaves as its build says (-DCRASH, ...).
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef COUNT
#define COUNT 1
#endif
#ifndef TYPE
#define TYPE 5  // CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT
#endif

typedef struct { void **dispatch; } Object;
static Object platform, devices[COUNT + 1];

static int answer(const void *data, size_t size, void *out, size_t *size_out) {
    if (out) memcpy(out, data, size);
    if (size_out) *size_out = size;
    return 0;
}
#define TEXT(text) return answer(text, sizeof text, out, size_out)
#define NUMBER(type, value) return answer(&(type){value}, sizeof(type), out, size_out)

static int platform_info(Object *self, unsigned code, size_t size, void *out, size_t *size_out) {
    if (code == 0x0902) TEXT("Fake platform");
    return -30;
}

static int device_info(Object *self, unsigned code, size_t size, void *out, size_t *size_out) {
    switch (code) {
    case 0x1000: NUMBER(uint64_t, TYPE);
    case 0x1001: NUMBER(uint32_t, 0x1002);
    case 0x1002: NUMBER(uint32_t, 8);
    case 0x101F: NUMBER(uint64_t, 1ul << 33);
    case 0x1005: TEXT("short");  // no whole number of size_t
    case 0x102B: TEXT("  Fake <b>\xff</b>  ");
    case 0x102C: TEXT("NVIDIA, or so it says");
    case 0x1030: TEXT("cl_khr_fp64_later cl_khr_fp16");
    }
    return -30;
}

static int get_devices(Object *self, uint64_t type, unsigned room, Object **out, unsigned *count) {
    for (unsigned i = 0; i < room; i++) (out[i] = &devices[i])->dispatch = platform.dispatch;
    if (count) *count = COUNT;
    return COUNT ? 0 : -1;
}

static int get_platforms(unsigned room, Object **out, unsigned *count) {
    static void *dispatch[200] = {get_platforms, platform_info, get_devices, device_info};
    puts("a driver that prints");
    fflush(stdout);
#if defined CRASH
    abort();
#elif defined HANG
    for (;;) pause();
#elif defined FAIL
    return -6;
#endif
    platform.dispatch = dispatch;
    if (out) *out = &platform;
    if (count) *count = 1;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : get_platforms;
}
