// Wrong: there is a barrier after the loads, but none between the steps.
#define GROUP 64

__kernel void group_sum(__global const float *x, __global float *sums, int n) {
    __local float part[GROUP];
    int i = get_global_id(0), l = get_local_id(0);
    part[l] = i < n ? x[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {
        if (l < reach) part[l] += part[l + reach];
    }
    if (l == 0) sums[get_group_id(0)] = part[0];
}
