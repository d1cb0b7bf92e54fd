//! Arithmetic with a chosen rounding.

#[doc(hidden)]
#[macro_export]
macro_rules! __maths_rounded {
    ($then:ident) => {
        $then! {
            /// `x` + `y`, rounded to nearest even. It is never fused.
            dadd_rn(x: f64, y: f64) -> f64 [exact] = x + y;
            /// `x` + `y`, rounded toward zero.
            dadd_rz(x: f64, y: f64) -> f64 [exact] = directed::add(x, y, Zero);
            /// `x` + `y`, rounded down.
            dadd_rd(x: f64, y: f64) -> f64 [exact] = directed::add(x, y, Down);
            /// `x` + `y`, rounded up.
            dadd_ru(x: f64, y: f64) -> f64 [exact] = directed::add(x, y, Up);
            /// `x` + `y`, rounded to nearest even. It is never fused.
            fadd_rn(x: f32, y: f32) -> f32 [exact] = x + y;
            /// `x` + `y`, rounded toward zero.
            fadd_rz(x: f32, y: f32) -> f32 [exact] = directed::add(x, y, Zero);
            /// `x` + `y`, rounded down.
            fadd_rd(x: f32, y: f32) -> f32 [exact] = directed::add(x, y, Down);
            /// `x` + `y`, rounded up.
            fadd_ru(x: f32, y: f32) -> f32 [exact] = directed::add(x, y, Up);
            /// `x` - `y`, rounded to nearest even. It is never fused.
            dsub_rn(x: f64, y: f64) -> f64 [exact] = x - y;
            /// `x` - `y`, rounded toward zero.
            dsub_rz(x: f64, y: f64) -> f64 [exact] = directed::add(x, -y, Zero);
            /// `x` - `y`, rounded down.
            dsub_rd(x: f64, y: f64) -> f64 [exact] = directed::add(x, -y, Down);
            /// `x` - `y`, rounded up.
            dsub_ru(x: f64, y: f64) -> f64 [exact] = directed::add(x, -y, Up);
            /// `x` - `y`, rounded to nearest even. It is never fused.
            fsub_rn(x: f32, y: f32) -> f32 [exact] = x - y;
            /// `x` - `y`, rounded toward zero.
            fsub_rz(x: f32, y: f32) -> f32 [exact] = directed::add(x, -y, Zero);
            /// `x` - `y`, rounded down.
            fsub_rd(x: f32, y: f32) -> f32 [exact] = directed::add(x, -y, Down);
            /// `x` - `y`, rounded up.
            fsub_ru(x: f32, y: f32) -> f32 [exact] = directed::add(x, -y, Up);
            /// `x` × `y`, rounded to nearest even. It is never fused.
            dmul_rn(x: f64, y: f64) -> f64 [exact] = x * y;
            /// `x` × `y`, rounded toward zero.
            dmul_rz(x: f64, y: f64) -> f64 [exact] = directed::mul(x, y, Zero);
            /// `x` × `y`, rounded down.
            dmul_rd(x: f64, y: f64) -> f64 [exact] = directed::mul(x, y, Down);
            /// `x` × `y`, rounded up.
            dmul_ru(x: f64, y: f64) -> f64 [exact] = directed::mul(x, y, Up);
            /// `x` × `y`, rounded to nearest even. It is never fused.
            fmul_rn(x: f32, y: f32) -> f32 [exact] = x * y;
            /// `x` × `y`, rounded toward zero.
            fmul_rz(x: f32, y: f32) -> f32 [exact] = directed::mul(x, y, Zero);
            /// `x` × `y`, rounded down.
            fmul_rd(x: f32, y: f32) -> f32 [exact] = directed::mul(x, y, Down);
            /// `x` × `y`, rounded up.
            fmul_ru(x: f32, y: f32) -> f32 [exact] = directed::mul(x, y, Up);
            /// `x` / `y`, rounded to nearest even.
            ddiv_rn(x: f64, y: f64) -> f64 [exact] = x / y;
            /// `x` / `y`, rounded toward zero.
            ddiv_rz(x: f64, y: f64) -> f64 [exact] = directed::div(x, y, Zero);
            /// `x` / `y`, rounded down.
            ddiv_rd(x: f64, y: f64) -> f64 [exact] = directed::div(x, y, Down);
            /// `x` / `y`, rounded up.
            ddiv_ru(x: f64, y: f64) -> f64 [exact] = directed::div(x, y, Up);
            /// `x` / `y`, rounded to nearest even.
            fdiv_rn(x: f32, y: f32) -> f32 [exact] = x / y;
            /// `x` / `y`, rounded toward zero.
            fdiv_rz(x: f32, y: f32) -> f32 [exact] = directed::div(x, y, Zero);
            /// `x` / `y`, rounded down.
            fdiv_rd(x: f32, y: f32) -> f32 [exact] = directed::div(x, y, Down);
            /// `x` / `y`, rounded up.
            fdiv_ru(x: f32, y: f32) -> f32 [exact] = directed::div(x, y, Up);
            /// 1 / `x`, rounded to nearest even.
            drcp_rn(x: f64) -> f64 [exact] = 1.0 / x;
            /// 1 / `x`, rounded toward zero.
            drcp_rz(x: f64) -> f64 [exact] = directed::div(1.0, x, Zero);
            /// 1 / `x`, rounded down.
            drcp_rd(x: f64) -> f64 [exact] = directed::div(1.0, x, Down);
            /// 1 / `x`, rounded up.
            drcp_ru(x: f64) -> f64 [exact] = directed::div(1.0, x, Up);
            /// 1 / `x`, rounded to nearest even.
            frcp_rn(x: f32) -> f32 [exact] = 1.0 / x;
            /// 1 / `x`, rounded toward zero.
            frcp_rz(x: f32) -> f32 [exact] = directed::div(1.0, x, Zero);
            /// 1 / `x`, rounded down.
            frcp_rd(x: f32) -> f32 [exact] = directed::div(1.0, x, Down);
            /// 1 / `x`, rounded up.
            frcp_ru(x: f32) -> f32 [exact] = directed::div(1.0, x, Up);
            /// The square root, rounded to nearest even.
            dsqrt_rn(x: f64) -> f64 [exact] = x.sqrt();
            /// The square root, rounded toward zero.
            dsqrt_rz(x: f64) -> f64 [exact] = directed::sqrt(x, Zero);
            /// The square root, rounded down.
            dsqrt_rd(x: f64) -> f64 [exact] = directed::sqrt(x, Down);
            /// The square root, rounded up.
            dsqrt_ru(x: f64) -> f64 [exact] = directed::sqrt(x, Up);
            /// The square root, rounded to nearest even.
            fsqrt_rn(x: f32) -> f32 [exact] = x.sqrt();
            /// The square root, rounded toward zero.
            fsqrt_rz(x: f32) -> f32 [exact] = directed::sqrt(x, Zero);
            /// The square root, rounded down.
            fsqrt_rd(x: f32) -> f32 [exact] = directed::sqrt(x, Down);
            /// The square root, rounded up.
            fsqrt_ru(x: f32) -> f32 [exact] = directed::sqrt(x, Up);
            /// `x` × `y` + `z`, rounded once, to nearest even.
            fma_rn(x: f64, y: f64, z: f64) -> f64 [exact] = x.mul_add(y, z);
            /// `x` × `y` + `z`, rounded once, toward zero.
            fma_rz(x: f64, y: f64, z: f64) -> f64 [exact] = directed::fma(x, y, z, Zero);
            /// `x` × `y` + `z`, rounded once, down.
            fma_rd(x: f64, y: f64, z: f64) -> f64 [exact] = directed::fma(x, y, z, Down);
            /// `x` × `y` + `z`, rounded once, up.
            fma_ru(x: f64, y: f64, z: f64) -> f64 [exact] = directed::fma(x, y, z, Up);
            /// `x` × `y` + `z`, rounded once, to nearest even.
            fmaf_rn(x: f32, y: f32, z: f32) -> f32 [exact] = x.mul_add(y, z);
            /// `x` × `y` + `z`, rounded once, toward zero.
            fmaf_rz(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Zero);
            /// `x` × `y` + `z`, rounded once, down.
            fmaf_rd(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Down);
            /// `x` × `y` + `z`, rounded once, up.
            fmaf_ru(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Up);
            /// The same as [`fmaf_rn`]. Neither flushes subnormals to zero.
            fmaf_ieee_rn(x: f32, y: f32, z: f32) -> f32 [exact] = x.mul_add(y, z);
            /// The same as [`fmaf_rz`]. Neither flushes subnormals to zero.
            fmaf_ieee_rz(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Zero);
            /// The same as [`fmaf_rd`]. Neither flushes subnormals to zero.
            fmaf_ieee_rd(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Down);
            /// The same as [`fmaf_ru`]. Neither flushes subnormals to zero.
            fmaf_ieee_ru(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Up);
            /// The reciprocal of the square root, rounded once, to nearest even.
            frsqrt_rn(x: f32) -> f32 [exact] = (1.0 / (x as f64).sqrt()) as f32;
        }
    };
}
