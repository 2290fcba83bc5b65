// Lets a part of a range, launched with a global offset, see the ids and sizes of the whole.
// WB_SIZES and WB_OFFSETS are the whole range's, in three dimensions.
#define WB_NTH(d, x, y, z, beyond) ((size_t)((d) == 0 ? (x) : (d) == 1 ? (y) : (d) == 2 ? (z) : (beyond)))
#define WB_PICK(d, sizes, beyond) WB_NTH(d, sizes, beyond)
#define WB_SIZE(d) WB_PICK(d, WB_SIZES, 1)
#define WB_OFFSET(d) WB_PICK(d, WB_OFFSETS, 0)
#define WB_INDEX(d) (get_global_id(d) - WB_OFFSET(d))
#define get_global_size(d) ({ const uint wb_d = (d); WB_SIZE(wb_d); })
#define get_global_offset(d) ({ const uint wb_d = (d); WB_OFFSET(wb_d); })
#define get_num_groups(d) ({ const uint wb_d = (d); WB_SIZE(wb_d) / get_local_size(wb_d); })
#define get_group_id(d) ({ const uint wb_d = (d); (WB_INDEX(wb_d) - get_local_id(wb_d)) / get_local_size(wb_d); })
#define get_global_linear_id() ((WB_INDEX(2) * WB_SIZE(1) + WB_INDEX(1)) * WB_SIZE(0) + WB_INDEX(0))
