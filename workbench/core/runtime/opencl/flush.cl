// Reads only, so that the next kernel has no dirty lines to write back. The buffer holds zeros.
__kernel void flush(__global uint4 *data) {
    uint4 value = data[get_global_id(0)];
    if (value.x | value.y | value.z | value.w) data[0] = value;
}
