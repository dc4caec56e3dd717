// Rust's operators and methods, with Rust's meaning. Templates serve the integers, and overloads,
// which C++ prefers, the floats.

#define VF __device__ __forceinline__

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

struct Unit {};
// A struct is held in the widest words that its alignment allows. Held as bytes, it would be taken
// apart and put together again at every move.
template <int ALIGN> struct Word { typedef u64 Type; };
template <> struct Word<1> { typedef u8 Type; };
template <> struct Word<2> { typedef u16 Type; };
template <> struct Word<4> { typedef u32 Type; };
template <int SIZE, int ALIGN> struct alignas(ALIGN) Bytes {
    typename Word<ALIGN>::Type words[SIZE / sizeof(typename Word<ALIGN>::Type)];
};
struct Bound { u64 words[32]; };
struct State { Bound bound; bool fault; const u8* scalars[4]; };

template <class T, class S> VF T get(const S& whole, int offset) {
    T field;
    memcpy(&field, (const u8*)&whole + offset, sizeof(T));
    return field;
}
template <class T, class S> VF void set(S& whole, int offset, T field) {
    memcpy((u8*)&whole + offset, &field, sizeof(T));
}
template <class T, class S> VF T bits(S from) { return get<T>(from, 0); }

// Integers. Arithmetic is unsigned, where C++ wraps too; the compiler narrows it again.

template <class T> VF u32 width() { return 8 * sizeof(T); }
template <class T> VF bool is_signed() { return T(-1) < T(0); }
template <class T> VF T most() { return T(~0ULL >> (64 - width<T>() + is_signed<T>())); }
template <class T> VF T least() { return T(~most<T>()); }
template <class T> VF u64 unsign(T a) { return u64(a) & (~0ULL >> (64 - width<T>())); }

template <class T> VF T add(T a, T b) { return T(u64(a) + u64(b)); }
template <class T> VF T sub(T a, T b) { return T(u64(a) - u64(b)); }
template <class T> VF T mul(T a, T b) { return T(u64(a) * u64(b)); }
template <class T> VF T neg(T a) { return T(0 - u64(a)); }
template <class T> VF bool has_no_quotient(T a, T b) {
    return b == 0 || (is_signed<T>() && a == least<T>() && b == T(-1));
}
template <class T> VF T div(T a, T b) { return T(a / b); }
template <class T> VF T rem(T a, T b) { return T(a % b); }
template <class T> VF T invert(T a) { return T(~a); }
VF bool invert(bool a) { return !a; }
template <class T, class N> VF T shl(T a, N n) { return T(u64(a) << (u32(n) % width<T>())); }
template <class T, class N> VF T shr(T a, N n) { return T(a >> (u32(n) % width<T>())); }

template <class T> VF T abs(T a) { return a < T(0) ? neg(a) : a; }
template <class T> VF T signum(T a) { return T((a > T(0)) - (a < T(0))); }
template <class T> VF T min(T a, T b) { return b < a ? b : a; }
template <class T> VF T max(T a, T b) { return b < a ? a : b; }
template <class T> VF T clamp(T a, T low, T high) { return a < low ? low : a > high ? high : a; }
template <class T> VF T pow(T base, u32 power) {
    T result = 1;
    for (; power != 0; power /= 2, base = mul(base, base))
        if (power % 2) result = mul(result, base);
    return result;
}

template <class T> VF T wrapping_add(T a, T b) { return add(a, b); }
template <class T> VF T wrapping_sub(T a, T b) { return sub(a, b); }
template <class T> VF T wrapping_mul(T a, T b) { return mul(a, b); }
template <class T> VF T wrapping_neg(T a) { return neg(a); }
template <class T> VF T wrapping_abs(T a) { return abs(a); }
template <class T> VF T wrapping_pow(T a, u32 n) { return pow(a, n); }
template <class T> VF T wrapping_shl(T a, u32 n) { return shl(a, n); }
template <class T> VF T wrapping_shr(T a, u32 n) { return shr(a, n); }
template <class T> VF T saturating_add(T a, T b) {
    T sum = add(a, b);
    return b < T(0) ? (sum > a ? least<T>() : sum) : (sum < a ? most<T>() : sum);
}
template <class T> VF T saturating_sub(T a, T b) {
    T difference = sub(a, b);
    return b < T(0) ? (difference < a ? most<T>() : difference)
                    : (difference > a ? least<T>() : difference);
}

template <class T> VF T rotate_left(T a, u32 n) {
    return T(unsign(a) << (n % width<T>()) | unsign(a) >> ((0 - n) % width<T>()));
}
template <class T> VF T rotate_right(T a, u32 n) { return rotate_left(a, 0 - n); }
template <class T> VF u32 count_ones(T a) { return __popcll(unsign(a)); }
template <class T> VF u32 leading_zeros(T a) { return __clzll(unsign(a)) - (64 - width<T>()); }
template <class T> VF u32 trailing_zeros(T a) { return a == 0 ? width<T>() : __ffsll(a) - 1; }

// A float as an integer. The largest integer may round up as a float, which `>=` allows for.
template <class T, class F> VF T saturate(F a) {
    return a != a ? T(0) : a <= F(least<T>()) ? least<T>() : a >= F(most<T>()) ? most<T>() : T(a);
}

// Floats. These two products are never fused with a sum, whatever the compiler's options.

VF f32 mul(f32 a, f32 b) { return __fmul_rn(a, b); }
VF f64 mul(f64 a, f64 b) { return __dmul_rn(a, b); }

#define VF_1(rust, c) \
    VF f32 rust(f32 a) { return ::c##f(a); } \
    VF f64 rust(f64 a) { return ::c(a); }
#define VF_2(rust, c) \
    VF f32 rust(f32 a, f32 b) { return ::c##f(a, b); } \
    VF f64 rust(f64 a, f64 b) { return ::c(a, b); }

VF_1(abs, fabs) VF_1(floor, floor) VF_1(ceil, ceil) VF_1(round, round) VF_1(round_ties_even, rint)
VF_1(trunc, trunc) VF_1(sqrt, sqrt) VF_1(cbrt, cbrt)
VF_1(exp, exp) VF_1(exp2, exp2) VF_1(exp_m1, expm1)
VF_1(ln, log) VF_1(ln_1p, log1p) VF_1(log2, log2) VF_1(log10, log10)
VF_1(sin, sin) VF_1(cos, cos) VF_1(tan, tan) VF_1(asin, asin) VF_1(acos, acos) VF_1(atan, atan)
VF_1(sinh, sinh) VF_1(cosh, cosh) VF_1(tanh, tanh)
VF_2(rem, fmod) VF_2(min, fmin) VF_2(max, fmax) VF_2(copysign, copysign)
VF_2(powf, pow) VF_2(hypot, hypot) VF_2(atan2, atan2)

#define VF_FLOAT(F, U, fused) \
    VF F add(F a, F b) { return a + b; } \
    VF F sub(F a, F b) { return a - b; } \
    VF F div(F a, F b) { return a / b; } \
    VF F neg(F a) { return -a; } \
    VF F mul_add(F a, F b, F c) { return ::fused(a, b, c); } \
    VF F signum(F a) { return a != a ? a : copysign(F(1), a); } \
    VF F div_euclid(F a, F b) { \
        F quotient = trunc(a / b); \
        return rem(a, b) < 0 ? (b > 0 ? quotient - 1 : quotient + 1) : quotient; \
    } \
    VF U to_bits(F a) { return bits<U>(a); }

VF_FLOAT(f32, u32, fmaf)
VF_FLOAT(f64, u64, fma)

template <class F> VF F recip(F a) { return F(1) / a; }
template <class F> VF F fract(F a) { return a - trunc(a); }
template <class F> VF F log(F a, F base) { return ln(a) / ln(base); }
template <class F> VF F to_degrees(F a) { return mul(a, F(57.29577951308232)); }
template <class F> VF F to_radians(F a) { return mul(a, F(0.017453292519943295)); }
template <class F> VF F powi(F base, i32 power) {
    F result = 1;
    for (u32 left = u32(abs(power)); left != 0; left /= 2, base = mul(base, base))
        if (left % 2) result = mul(result, base);
    return power < 0 ? recip(result) : result;
}
template <class F> VF bool is_nan(F a) { return a != a; }
template <class F> VF bool is_finite(F a) { return a - a == 0; }
template <class F> VF bool is_infinite(F a) { return !is_nan(a) && !is_finite(a); }
template <class F> VF bool is_sign_negative(F a) { return to_bits(a) >> (width<F>() - 1); }
template <class F> VF bool is_sign_positive(F a) { return !is_sign_negative(a); }

template <class T> VF T div_euclid(T a, T b) {
    T quotient = div(a, b);
    return rem(a, b) < T(0) ? (b > T(0) ? sub(quotient, T(1)) : add(quotient, T(1))) : quotient;
}
template <class T> VF T rem_euclid(T a, T b) {
    T remainder = rem(a, b);
    return remainder < T(0) ? add(remainder, abs(b)) : remainder;
}
