#ifndef UNROLL
#define UNROLL 1
#endif

// Each work-group leaves the sum of its share of x in `sums`.
__kernel void reduction(__global const float *x, __global float *sums, int n) {
    __local float partial[1024];
    int item = get_local_id(0), size = get_local_size(0);
    int share = n / get_num_groups(0), start = get_group_id(0) * share;
    float sum = 0;
    for (int i = item; i < share; i += size * UNROLL)
        for (int u = 0; u < UNROLL; u++)
            if (i + u * size < share) sum += x[start + i + u * size];
    partial[item] = sum;
    for (int reach = size / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < reach) partial[item] += partial[item + reach];
    }
    if (item == 0) sums[get_group_id(0)] = partial[0];
}
