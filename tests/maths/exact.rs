//! Values that a function's definition fixes: poles, limits, signed zeros and saturation.

use kernel_runtime::f16;
use kernel_runtime::math::*;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// Compares what each side prints, which tells the zeros apart and makes every NaN the same.
macro_rules! values {
    ($($test:ident { $($call:expr => $expected:expr;)* })*) => {$(
        #[test]
        fn $test() {
            let checks = [$((stringify!($call), format!("{:?}", $call), format!("{:?}", $expected))),*];
            let wrong = checks.into_iter().filter(|(_, got, expected)| got != expected);
            kernel_tests::compare::assert_none(
                wrong.map(|(call, got, expected)| format!("{call} gave {got}, not {expected}")),
            );
        }
    )*};
}

values! {
    half_turns {
        [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 1e300, -1e300, INF].map(sinpi) =>
            [0.0, -0.0, 0.0, -0.0, 1.0, -1.0, 0.0, -0.0, NAN];
        [0.0, 0.5, -0.5, 1.5, 4503599627370497.0, 1e300].map(cospi) =>
            [1.0, 0.0, 0.0, 0.0, -1.0, 1.0];
    }
    single_precision_limits {
        [-INF, -104.0, -103.0, 0.0, 89.0, INF, NAN].map(|x| expf(x as f32)) =>
            [0.0, 0.0, 1e-45, 1.0, INF, INF, NAN];
        [-150.0, -149.0, 10.0, 128.0].map(exp2f) => [0.0, 1e-45, 1024.0, INF];
        [-0.0, 1.0, -1.0, INF, NAN].map(|x| logf(x as f32)) => [-INF, 0.0, NAN, INF, NAN];
        [-0.0, -1e-45, INF, NAN].map(|x| sincosf(x as f32)) =>
            [(-0.0, 1.0), (-1e-45, 1.0), (NAN, NAN), (NAN, NAN)];
    }
    error_functions {
        [-0.0, 0.0].map(erfc) => [1.0, 1.0];
        [-0.0, 0.0].map(|x| (erfcf(x), normcdff(x))) => [(1.0, 0.5), (1.0, 0.5)];
        [-0.0, 1.0, -1.0, 1.5, INF].map(erfinv) => [-0.0, INF, -INF, NAN, NAN];
        [0.0, -0.0, 1.0, 2.0, -1.0, 2.5].map(erfcinv) => [INF, INF, 0.0, -INF, NAN, NAN];
        [-INF, -27.0, 0.0, INF, NAN].map(erfcx) => [INF, INF, 1.0, 0.0, NAN];
        [-INF, -40.0, 0.0, INF, NAN].map(normcdf) => [0.0, 0.0, 0.5, 1.0, NAN];
        [0.0, 0.5, 1.0, 2.0].map(normcdfinv) => [-INF, 0.0, INF, NAN];
    }
    bessel_functions {
        [0.0, -INF, 714.0, NAN].map(cyl_bessel_i0) => [1.0, INF, INF, NAN];
        [-0.0, -INF, 714.0, NAN].map(cyl_bessel_i1) => [-0.0, -INF, INF, NAN];
        [jn(-1, 1.0), yn(-1, 1.0), yn(2, 0.0), yn(2, -1.0)] => [NAN, NAN, -INF, NAN];
    }
    norms {
        [norm(&[]), rnorm(&[]), norm(&[NAN, -INF]), rnorm(&[INF, NAN]), norm(&[NAN, 1.0])] =>
            [0.0, INF, INF, 0.0, NAN];
        [normf(&[]), normf(&[f32::NAN, f32::INFINITY]), rnormf(&[0.0; 3])] => [0.0, INF, INF];
        (norm(&[0.1; 10_000]), normf(&[0.1; 10_000]), rnorm(&[0.5; 64])) => (10.0, 10.0, 0.25);
        [hypot(f64::MAX, 1.0), hypot(5e-324, 0.0)] => [f64::MAX, 5e-324];
    }
    remainders {
        [remquo(5.0, 2.0), remquo(7.0, 2.0), remquo(-7.0, 2.0), remquo(-4.0, -2.0)] =>
            [(1.0, 2), (-1.0, 4), (1.0, -4), (-0.0, 2)];
        [remquo(19.0, 1.0), remquo(f64::MAX, INF), remquo(1.0, 0.0), remquo(INF, 1.0)] =>
            [(0.0, 3), (f64::MAX, 0), (NAN, 0), (NAN, 0)];
        (remainderf(1e10, 3.0), remainder(f64::MAX, f64::MAX / 2.0), fmod(-5.5, 2.0)) =>
            (1.0, 0.0, -1.5);
    }
    parts {
        [frexp(48.0), frexp(-5e-324), frexp(INF)] => [(0.75, 6), (-0.5, -1073), (INF, 0)];
        [modf(-2.5), modf(-INF)] => [(-0.5, -2.0), (-0.0, -INF)];
        [0.0, NAN, INF, 5e-324].map(ilogb) => [i32::MIN, i32::MIN, i32::MAX, -1074];
        [0.0, -INF, 10.0].map(logb) => [-INF, INF, 3.0];
        [fmin(0.0, -0.0), fmin(-0.0, 0.0), fmax(-0.0, 0.0), fmin(NAN, 1.0), fmax(1.0, NAN)] =>
            [-0.0, -0.0, 0.0, 1.0, 1.0];
        [f32::NAN, -0.0, 0.25, 7.0].map(saturatef) => [0.0, 0.0, 0.25, 1.0];
        [powi(2.0, -3), powi(NAN, 0), powi(-1.0, i32::MIN), fdim(1.0, 3.0)] => [0.125, 1.0, 1.0, 0.0];
        (finitef(1.0), isinfd(-INF), isnand(1.0), signbitf(-0.0)) => (true, true, false, true);
    }
    conversions_to_integers {
        [float2int_rn, float2int_rz, float2int_rd, float2int_ru].map(|f| [f(-2.5), f(3.5), f(1e10), f(f32::NAN)]) =>
            [[-2, 4, i32::MAX, 0], [-2, 3, i32::MAX, 0], [-3, 3, i32::MAX, 0], [-2, 4, i32::MAX, 0]];
        [double2ull_rn, double2ull_rz, double2ull_rd, double2ull_ru].map(|f| [f(2.5), f(3.5), f(-9.0)]) =>
            [[2, 4, 0], [2, 3, 0], [2, 3, 0], [3, 4, 0]];
        (double2int_rd(NAN), double2uint_ru(NAN), float2ll_rn(f32::NAN), float2ull_rz(f32::NAN)) =>
            (i32::MIN, 1_u32 << 31, i64::MIN, 1_u64 << 63);
        [llround(2.5), llround(-0.5), llrint(2.5), llroundf(1e30)] => [3, -1, 2, i64::MAX];
    }
    casts {
        (double2hiint(-2.0), double2loint(5e-324), hiloint2double(0x3ff0_0000, -1)) =>
            (-0x4000_0000, 1, f64::from_bits(0x3ff0_0000_ffff_ffff));
        (float2half_rn(65520.0), float2half_rn(2049.0), half2float(f16::MAX)) => (INF, 2048.0, 65504.0);
    }
    integers {
        (abs(i32::MIN), clz(0), clzll(1), ffs(0), ffsll(8), popc(7), brev(1)) =>
            (i32::MIN, 32, 63, 0, 4, 3, 1_u32 << 31);
        byte_perm(0x3322_1100, 0x7766_5544, 0xffff_0c73) => 0x0044_7733;
        (hadd(-1, 0), rhadd(-1, 0), uhadd(u32::MAX, 1), urhadd(u32::MAX, u32::MAX)) =>
            (-1, 0, 1_u32 << 31, u32::MAX);
        (mul24(0x01ff_ffff, 3), umul24(0x01ff_ffff, 3), mulhi(-1, 1), umul64hi(u64::MAX, 4)) =>
            (-3, 0x02ff_fffd, -1, 3);
        (sad(i32::MIN, i32::MAX, 2), usad(3, 10, 1)) => (1, 8);
    }
}
