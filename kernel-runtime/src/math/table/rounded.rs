//! Arithmetic with a chosen rounding.

#[doc(hidden)]
#[cfg_attr(feature = "testing", macro_export)]
macro_rules! __maths_rounded {
    ($then:ident) => {
        $then! {
            /// `x` + `y`, rounded to nearest even. It is never fused.
            #[doc(alias = "__dadd_rn")]
            dadd_rn(x: f64, y: f64) -> f64 [exact] = x + y;
            /// `x` + `y`, rounded toward zero.
            #[doc(alias = "__dadd_rz")]
            dadd_rz(x: f64, y: f64) -> f64 [exact] = directed::add(x, y, Zero);
            /// `x` + `y`, rounded down.
            #[doc(alias = "__dadd_rd")]
            dadd_rd(x: f64, y: f64) -> f64 [exact] = directed::add(x, y, Down);
            /// `x` + `y`, rounded up.
            #[doc(alias = "__dadd_ru")]
            dadd_ru(x: f64, y: f64) -> f64 [exact] = directed::add(x, y, Up);
            /// `x` + `y`, rounded to nearest even. It is never fused.
            #[doc(alias = "__fadd_rn")]
            fadd_rn(x: f32, y: f32) -> f32 [exact] = x + y;
            /// `x` + `y`, rounded toward zero.
            #[doc(alias = "__fadd_rz")]
            fadd_rz(x: f32, y: f32) -> f32 [exact] = directed::add(x, y, Zero);
            /// `x` + `y`, rounded down.
            #[doc(alias = "__fadd_rd")]
            fadd_rd(x: f32, y: f32) -> f32 [exact] = directed::add(x, y, Down);
            /// `x` + `y`, rounded up.
            #[doc(alias = "__fadd_ru")]
            fadd_ru(x: f32, y: f32) -> f32 [exact] = directed::add(x, y, Up);
            /// `x` - `y`, rounded to nearest even. It is never fused.
            #[doc(alias = "__dsub_rn")]
            dsub_rn(x: f64, y: f64) -> f64 [exact] = x - y;
            /// `x` - `y`, rounded toward zero.
            #[doc(alias = "__dsub_rz")]
            dsub_rz(x: f64, y: f64) -> f64 [exact] = directed::add(x, -y, Zero);
            /// `x` - `y`, rounded down.
            #[doc(alias = "__dsub_rd")]
            dsub_rd(x: f64, y: f64) -> f64 [exact] = directed::add(x, -y, Down);
            /// `x` - `y`, rounded up.
            #[doc(alias = "__dsub_ru")]
            dsub_ru(x: f64, y: f64) -> f64 [exact] = directed::add(x, -y, Up);
            /// `x` - `y`, rounded to nearest even. It is never fused.
            #[doc(alias = "__fsub_rn")]
            fsub_rn(x: f32, y: f32) -> f32 [exact] = x - y;
            /// `x` - `y`, rounded toward zero.
            #[doc(alias = "__fsub_rz")]
            fsub_rz(x: f32, y: f32) -> f32 [exact] = directed::add(x, -y, Zero);
            /// `x` - `y`, rounded down.
            #[doc(alias = "__fsub_rd")]
            fsub_rd(x: f32, y: f32) -> f32 [exact] = directed::add(x, -y, Down);
            /// `x` - `y`, rounded up.
            #[doc(alias = "__fsub_ru")]
            fsub_ru(x: f32, y: f32) -> f32 [exact] = directed::add(x, -y, Up);
            /// `x` × `y`, rounded to nearest even. It is never fused.
            #[doc(alias = "__dmul_rn")]
            dmul_rn(x: f64, y: f64) -> f64 [exact] = x * y;
            /// `x` × `y`, rounded toward zero.
            #[doc(alias = "__dmul_rz")]
            dmul_rz(x: f64, y: f64) -> f64 [exact] = directed::mul(x, y, Zero);
            /// `x` × `y`, rounded down.
            #[doc(alias = "__dmul_rd")]
            dmul_rd(x: f64, y: f64) -> f64 [exact] = directed::mul(x, y, Down);
            /// `x` × `y`, rounded up.
            #[doc(alias = "__dmul_ru")]
            dmul_ru(x: f64, y: f64) -> f64 [exact] = directed::mul(x, y, Up);
            /// `x` × `y`, rounded to nearest even. It is never fused.
            #[doc(alias = "__fmul_rn")]
            fmul_rn(x: f32, y: f32) -> f32 [exact] = x * y;
            /// `x` × `y`, rounded toward zero.
            #[doc(alias = "__fmul_rz")]
            fmul_rz(x: f32, y: f32) -> f32 [exact] = directed::mul(x, y, Zero);
            /// `x` × `y`, rounded down.
            #[doc(alias = "__fmul_rd")]
            fmul_rd(x: f32, y: f32) -> f32 [exact] = directed::mul(x, y, Down);
            /// `x` × `y`, rounded up.
            #[doc(alias = "__fmul_ru")]
            fmul_ru(x: f32, y: f32) -> f32 [exact] = directed::mul(x, y, Up);
            /// `x` / `y`, rounded to nearest even.
            #[doc(alias = "__ddiv_rn")]
            ddiv_rn(x: f64, y: f64) -> f64 [exact] = x / y;
            /// `x` / `y`, rounded toward zero.
            #[doc(alias = "__ddiv_rz")]
            ddiv_rz(x: f64, y: f64) -> f64 [exact] = directed::div(x, y, Zero);
            /// `x` / `y`, rounded down.
            #[doc(alias = "__ddiv_rd")]
            ddiv_rd(x: f64, y: f64) -> f64 [exact] = directed::div(x, y, Down);
            /// `x` / `y`, rounded up.
            #[doc(alias = "__ddiv_ru")]
            ddiv_ru(x: f64, y: f64) -> f64 [exact] = directed::div(x, y, Up);
            /// `x` / `y`, rounded to nearest even.
            #[doc(alias = "__fdiv_rn")]
            fdiv_rn(x: f32, y: f32) -> f32 [exact] = x / y;
            /// `x` / `y`, rounded toward zero.
            #[doc(alias = "__fdiv_rz")]
            fdiv_rz(x: f32, y: f32) -> f32 [exact] = directed::div(x, y, Zero);
            /// `x` / `y`, rounded down.
            #[doc(alias = "__fdiv_rd")]
            fdiv_rd(x: f32, y: f32) -> f32 [exact] = directed::div(x, y, Down);
            /// `x` / `y`, rounded up.
            #[doc(alias = "__fdiv_ru")]
            fdiv_ru(x: f32, y: f32) -> f32 [exact] = directed::div(x, y, Up);
            /// 1 / `x`, rounded to nearest even.
            #[doc(alias = "__drcp_rn")]
            drcp_rn(x: f64) -> f64 [exact] = 1.0 / x;
            /// 1 / `x`, rounded toward zero.
            #[doc(alias = "__drcp_rz")]
            drcp_rz(x: f64) -> f64 [exact] = directed::div(1.0, x, Zero);
            /// 1 / `x`, rounded down.
            #[doc(alias = "__drcp_rd")]
            drcp_rd(x: f64) -> f64 [exact] = directed::div(1.0, x, Down);
            /// 1 / `x`, rounded up.
            #[doc(alias = "__drcp_ru")]
            drcp_ru(x: f64) -> f64 [exact] = directed::div(1.0, x, Up);
            /// 1 / `x`, rounded to nearest even.
            #[doc(alias = "__frcp_rn")]
            frcp_rn(x: f32) -> f32 [exact] = 1.0 / x;
            /// 1 / `x`, rounded toward zero.
            #[doc(alias = "__frcp_rz")]
            frcp_rz(x: f32) -> f32 [exact] = directed::div(1.0, x, Zero);
            /// 1 / `x`, rounded down.
            #[doc(alias = "__frcp_rd")]
            frcp_rd(x: f32) -> f32 [exact] = directed::div(1.0, x, Down);
            /// 1 / `x`, rounded up.
            #[doc(alias = "__frcp_ru")]
            frcp_ru(x: f32) -> f32 [exact] = directed::div(1.0, x, Up);
            /// The square root, rounded to nearest even.
            #[doc(alias = "__dsqrt_rn")]
            dsqrt_rn(x: f64) -> f64 [exact] = x.sqrt();
            /// The square root, rounded toward zero.
            #[doc(alias = "__dsqrt_rz")]
            dsqrt_rz(x: f64) -> f64 [exact] = directed::sqrt(x, Zero);
            /// The square root, rounded down.
            #[doc(alias = "__dsqrt_rd")]
            dsqrt_rd(x: f64) -> f64 [exact] = directed::sqrt(x, Down);
            /// The square root, rounded up.
            #[doc(alias = "__dsqrt_ru")]
            dsqrt_ru(x: f64) -> f64 [exact] = directed::sqrt(x, Up);
            /// The square root, rounded to nearest even.
            #[doc(alias = "__fsqrt_rn")]
            fsqrt_rn(x: f32) -> f32 [exact] = x.sqrt();
            /// The square root, rounded toward zero.
            #[doc(alias = "__fsqrt_rz")]
            fsqrt_rz(x: f32) -> f32 [exact] = directed::sqrt(x, Zero);
            /// The square root, rounded down.
            #[doc(alias = "__fsqrt_rd")]
            fsqrt_rd(x: f32) -> f32 [exact] = directed::sqrt(x, Down);
            /// The square root, rounded up.
            #[doc(alias = "__fsqrt_ru")]
            fsqrt_ru(x: f32) -> f32 [exact] = directed::sqrt(x, Up);
            /// `x` × `y` + `z`, rounded once, to nearest even.
            #[doc(alias = "__fma_rn")]
            fma_rn(x: f64, y: f64, z: f64) -> f64 [exact] = x.mul_add(y, z);
            /// `x` × `y` + `z`, rounded once, toward zero.
            #[doc(alias = "__fma_rz")]
            fma_rz(x: f64, y: f64, z: f64) -> f64 [exact] = directed::fma(x, y, z, Zero);
            /// `x` × `y` + `z`, rounded once, down.
            #[doc(alias = "__fma_rd")]
            fma_rd(x: f64, y: f64, z: f64) -> f64 [exact] = directed::fma(x, y, z, Down);
            /// `x` × `y` + `z`, rounded once, up.
            #[doc(alias = "__fma_ru")]
            fma_ru(x: f64, y: f64, z: f64) -> f64 [exact] = directed::fma(x, y, z, Up);
            /// `x` × `y` + `z`, rounded once, to nearest even.
            #[doc(alias = "__fmaf_rn")]
            fmaf_rn(x: f32, y: f32, z: f32) -> f32 [exact] = x.mul_add(y, z);
            /// `x` × `y` + `z`, rounded once, toward zero.
            #[doc(alias = "__fmaf_rz")]
            fmaf_rz(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Zero);
            /// `x` × `y` + `z`, rounded once, down.
            #[doc(alias = "__fmaf_rd")]
            fmaf_rd(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Down);
            /// `x` × `y` + `z`, rounded once, up.
            #[doc(alias = "__fmaf_ru")]
            fmaf_ru(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Up);
            /// The same as [`fmaf_rn`]. Neither flushes subnormals to zero.
            #[doc(alias = "__fmaf_ieee_rn")]
            fmaf_ieee_rn(x: f32, y: f32, z: f32) -> f32 [exact] = x.mul_add(y, z);
            /// The same as [`fmaf_rz`]. Neither flushes subnormals to zero.
            #[doc(alias = "__fmaf_ieee_rz")]
            fmaf_ieee_rz(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Zero);
            /// The same as [`fmaf_rd`]. Neither flushes subnormals to zero.
            #[doc(alias = "__fmaf_ieee_rd")]
            fmaf_ieee_rd(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Down);
            /// The same as [`fmaf_ru`]. Neither flushes subnormals to zero.
            #[doc(alias = "__fmaf_ieee_ru")]
            fmaf_ieee_ru(x: f32, y: f32, z: f32) -> f32 [exact] = directed::fma(x, y, z, Up);
            /// The reciprocal of the square root, rounded once, to nearest even.
            #[doc(alias = "__frsqrt_rn")]
            frsqrt_rn(x: f32) -> f32 [exact] = (1.0 / (x as f64).sqrt()) as f32;
        }
    };
}
