// Functions with NumPy's meaning, where C's differs. A kernel gets those it uses, with T and U filled in.

// As in NumPy, a NaN wins.
T maximum_T(T a, T b) { return a > b || a != a ? a : b; }

// As in NumPy, a NaN wins.
T minimum_T(T a, T b) { return a < b || a != a ? a : b; }

T sign_T(T a) { return a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a; }

T magnitude_T(T a) { return a < 0 ? 0 - (U)a : (U)a; }

T quotient_T(T a, T b) { return b == 0 ? 0 : a / b; }

T rest_T(T a, T b) { return b == 0 || (b < 0 && b == (T)-1) ? 0 : a % b; }

// Python's a // b, which rounds down.
T floored_quotient_T(T a, T b) {
    if (b == 0 || b == -1) return b == 0 ? 0 : 0 - (U)a;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// Python's a % b, which has the sign of b.
T floored_rest_T(T a, T b) {
    const T rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// Python's a // b, which rounds down.
T floored_ratio_T(T a, T b) {
    const T rest = fmod(a, b);
    const T whole = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return b == 0 ? a / b : whole == 0 ? copysign(whole, a / b) : whole;
}

// Python's a % b, which has the sign of b.
T modulo_T(T a, T b) {
    const T rest = fmod(a, b);
    return rest == 0 ? copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

// A negative exponent gives the whole part of the true result.
T power_T(T base, T exponent) {
    if (exponent < 0 && base != 1 && base != (T)-1) return 0;
    U result = 1, factor = base;
    for (U bits = exponent; bits; bits >>= 1, factor *= factor)
        if (bits & 1) result *= factor;
    return result;
}

T shift_left_T(T a, T bits) { return (U)bits < 8 * sizeof(T) ? (U)a << bits : 0; }

T shift_right_T(T a, T bits) { return (U)bits < 8 * sizeof(T) ? a >> bits : a < 0 ? -1 : 0; }

// hypot, which PoCL's own library computes one element at a time. Scaling keeps the squares in range.
T hypotenuse_T(T a, T b) {
    const T larger = fabs(a) > fabs(b) || b != b ? fabs(a) : fabs(b);
    const T scale = larger > 0x1p50f ? 0x1p-70f : larger < 0x1p-50f ? 0x1p100f : 1;
    return larger == INFINITY ? larger : sqrt(a * scale * (a * scale) + b * scale * (b * scale)) / scale;
}

// The nearest float16.
float round_to_half(float a) {
    ushort bits;
    vstore_half(a, 0, (half *)&bits);
    return vload_half(0, (half *)&bits);
}

// A CPU does not foresee so many rows being read at once. On Intel's runtime, OpenCL's own prefetch is slow.
#ifdef cl_intel_vec_len_hint
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address)
#endif

// Where a tile hangs over the image, fill it with the nearest pixel. Its first element is the pixel (top, left).
#define REPLICATE_EDGES(tile, rows, columns, top, left, height, width)                      \
    if ((top) < 0 || (left) < 0 || (top) + (rows) > height || (left) + (columns) > width)   \
        for (int j = lane; j < (columns); j += GROUP) {                                     \
            const int first = max(-(top), 0), last = min(height - (top), (int)(rows)) - 1;  \
            const int from = min(max(j, -(left)), width - (left) - 1);                      \
            for (int i = 0; i < first; i++) tile[i][j] = tile[first][from];                 \
            for (int i = last + 1; i < (rows); i++) tile[i][j] = tile[last][from];          \
            if (from != j)                                                                  \
                for (int i = first; i <= last; i++) tile[i][j] = tile[i][from];             \
        }
