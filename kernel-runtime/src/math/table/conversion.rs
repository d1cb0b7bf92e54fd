//! Conversions with a chosen rounding, and casts of bits.

#[doc(hidden)]
#[cfg_attr(feature = "testing", macro_export)]
macro_rules! __maths_conversion {
    ($then:ident) => {
        $then! {
            /// `x` rounded to nearest even.
            #[doc(alias = "__double2float_rn")]
            double2float_rn(x: f64) -> f32 [exact] = x as f32;
            /// `x` rounded toward zero.
            #[doc(alias = "__double2float_rz")]
            double2float_rz(x: f64) -> f32 [exact] = directed::narrow(x, Zero);
            /// `x` rounded down.
            #[doc(alias = "__double2float_rd")]
            double2float_rd(x: f64) -> f32 [exact] = directed::narrow(x, Down);
            /// `x` rounded up.
            #[doc(alias = "__double2float_ru")]
            double2float_ru(x: f64) -> f32 [exact] = directed::narrow(x, Up);
            /// `x` rounded to nearest even. It saturates, and NaN gives `i32::MIN`.
            #[doc(alias = "__double2int_rn")]
            double2int_rn(x: f64) -> i32 [exact] = double2int_rz(x.round_ties_even());
            /// `x` rounded toward zero. It saturates, and NaN gives `i32::MIN`.
            #[doc(alias = "__double2int_rz")]
            double2int_rz(x: f64) -> i32 [exact] = if x.is_nan() { i32::MIN } else { x as i32 };
            /// `x` rounded down. It saturates, and NaN gives `i32::MIN`.
            #[doc(alias = "__double2int_rd")]
            double2int_rd(x: f64) -> i32 [exact] = double2int_rz(x.floor());
            /// `x` rounded up. It saturates, and NaN gives `i32::MIN`.
            #[doc(alias = "__double2int_ru")]
            double2int_ru(x: f64) -> i32 [exact] = double2int_rz(x.ceil());
            /// `x` rounded to nearest even. It saturates, and NaN gives `1 << 31`.
            #[doc(alias = "__double2uint_rn")]
            double2uint_rn(x: f64) -> u32 [exact] = double2uint_rz(x.round_ties_even());
            /// `x` rounded toward zero. It saturates, and NaN gives `1 << 31`.
            #[doc(alias = "__double2uint_rz")]
            double2uint_rz(x: f64) -> u32 [exact] = if x.is_nan() { 1 << 31 } else { x as u32 };
            /// `x` rounded down. It saturates, and NaN gives `1 << 31`.
            #[doc(alias = "__double2uint_rd")]
            double2uint_rd(x: f64) -> u32 [exact] = double2uint_rz(x.floor());
            /// `x` rounded up. It saturates, and NaN gives `1 << 31`.
            #[doc(alias = "__double2uint_ru")]
            double2uint_ru(x: f64) -> u32 [exact] = double2uint_rz(x.ceil());
            /// `x` rounded to nearest even. It saturates, and NaN gives `i64::MIN`.
            #[doc(alias = "__double2ll_rn")]
            double2ll_rn(x: f64) -> i64 [exact] = double2ll_rz(x.round_ties_even());
            /// `x` rounded toward zero. It saturates, and NaN gives `i64::MIN`.
            #[doc(alias = "__double2ll_rz")]
            double2ll_rz(x: f64) -> i64 [exact] = if x.is_nan() { i64::MIN } else { x as i64 };
            /// `x` rounded down. It saturates, and NaN gives `i64::MIN`.
            #[doc(alias = "__double2ll_rd")]
            double2ll_rd(x: f64) -> i64 [exact] = double2ll_rz(x.floor());
            /// `x` rounded up. It saturates, and NaN gives `i64::MIN`.
            #[doc(alias = "__double2ll_ru")]
            double2ll_ru(x: f64) -> i64 [exact] = double2ll_rz(x.ceil());
            /// `x` rounded to nearest even. It saturates, and NaN gives `1 << 63`.
            #[doc(alias = "__double2ull_rn")]
            double2ull_rn(x: f64) -> u64 [exact] = double2ull_rz(x.round_ties_even());
            /// `x` rounded toward zero. It saturates, and NaN gives `1 << 63`.
            #[doc(alias = "__double2ull_rz")]
            double2ull_rz(x: f64) -> u64 [exact] = if x.is_nan() { 1 << 63 } else { x as u64 };
            /// `x` rounded down. It saturates, and NaN gives `1 << 63`.
            #[doc(alias = "__double2ull_rd")]
            double2ull_rd(x: f64) -> u64 [exact] = double2ull_rz(x.floor());
            /// `x` rounded up. It saturates, and NaN gives `1 << 63`.
            #[doc(alias = "__double2ull_ru")]
            double2ull_ru(x: f64) -> u64 [exact] = double2ull_rz(x.ceil());
            /// `x` rounded to nearest even. It saturates, and NaN gives 0.
            #[doc(alias = "__float2int_rn")]
            float2int_rn(x: f32) -> i32 [exact] = x.round_ties_even() as i32;
            /// `x` rounded toward zero. It saturates, and NaN gives 0.
            #[doc(alias = "__float2int_rz")]
            float2int_rz(x: f32) -> i32 [exact] = x as i32;
            /// `x` rounded down. It saturates, and NaN gives 0.
            #[doc(alias = "__float2int_rd")]
            float2int_rd(x: f32) -> i32 [exact] = x.floor() as i32;
            /// `x` rounded up. It saturates, and NaN gives 0.
            #[doc(alias = "__float2int_ru")]
            float2int_ru(x: f32) -> i32 [exact] = x.ceil() as i32;
            /// `x` rounded to nearest even. It saturates, and NaN gives 0.
            #[doc(alias = "__float2uint_rn")]
            float2uint_rn(x: f32) -> u32 [exact] = x.round_ties_even() as u32;
            /// `x` rounded toward zero. It saturates, and NaN gives 0.
            #[doc(alias = "__float2uint_rz")]
            float2uint_rz(x: f32) -> u32 [exact] = x as u32;
            /// `x` rounded down. It saturates, and NaN gives 0.
            #[doc(alias = "__float2uint_rd")]
            float2uint_rd(x: f32) -> u32 [exact] = x.floor() as u32;
            /// `x` rounded up. It saturates, and NaN gives 0.
            #[doc(alias = "__float2uint_ru")]
            float2uint_ru(x: f32) -> u32 [exact] = x.ceil() as u32;
            /// `x` rounded to nearest even. It saturates, and NaN gives `i64::MIN`.
            #[doc(alias = "__float2ll_rn")]
            float2ll_rn(x: f32) -> i64 [exact] = float2ll_rz(x.round_ties_even());
            /// `x` rounded toward zero. It saturates, and NaN gives `i64::MIN`.
            #[doc(alias = "__float2ll_rz")]
            float2ll_rz(x: f32) -> i64 [exact] = if x.is_nan() { i64::MIN } else { x as i64 };
            /// `x` rounded down. It saturates, and NaN gives `i64::MIN`.
            #[doc(alias = "__float2ll_rd")]
            float2ll_rd(x: f32) -> i64 [exact] = float2ll_rz(x.floor());
            /// `x` rounded up. It saturates, and NaN gives `i64::MIN`.
            #[doc(alias = "__float2ll_ru")]
            float2ll_ru(x: f32) -> i64 [exact] = float2ll_rz(x.ceil());
            /// `x` rounded to nearest even. It saturates, and NaN gives `1 << 63`.
            #[doc(alias = "__float2ull_rn")]
            float2ull_rn(x: f32) -> u64 [exact] = float2ull_rz(x.round_ties_even());
            /// `x` rounded toward zero. It saturates, and NaN gives `1 << 63`.
            #[doc(alias = "__float2ull_rz")]
            float2ull_rz(x: f32) -> u64 [exact] = if x.is_nan() { 1 << 63 } else { x as u64 };
            /// `x` rounded down. It saturates, and NaN gives `1 << 63`.
            #[doc(alias = "__float2ull_rd")]
            float2ull_rd(x: f32) -> u64 [exact] = float2ull_rz(x.floor());
            /// `x` rounded up. It saturates, and NaN gives `1 << 63`.
            #[doc(alias = "__float2ull_ru")]
            float2ull_ru(x: f32) -> u64 [exact] = float2ull_rz(x.ceil());
            /// `n`, which needs no rounding.
            #[doc(alias = "__int2double_rn")]
            int2double_rn(n: i32) -> f64 [exact] = n as f64;
            /// `n`, which needs no rounding.
            #[doc(alias = "__uint2double_rn")]
            uint2double_rn(n: u32) -> f64 [exact] = n as f64;
            /// `n` rounded to nearest even.
            #[doc(alias = "__ll2double_rn")]
            ll2double_rn(n: i64) -> f64 [exact] = n as f64;
            /// `n` rounded toward zero.
            #[doc(alias = "__ll2double_rz")]
            ll2double_rz(n: i64) -> f64 [exact] =
                directed::integer(n as f64, n.unsigned_abs(), Zero);
            /// `n` rounded down.
            #[doc(alias = "__ll2double_rd")]
            ll2double_rd(n: i64) -> f64 [exact] =
                directed::integer(n as f64, n.unsigned_abs(), Down);
            /// `n` rounded up.
            #[doc(alias = "__ll2double_ru")]
            ll2double_ru(n: i64) -> f64 [exact] = directed::integer(n as f64, n.unsigned_abs(), Up);
            /// `n` rounded to nearest even.
            #[doc(alias = "__ull2double_rn")]
            ull2double_rn(n: u64) -> f64 [exact] = n as f64;
            /// `n` rounded toward zero.
            #[doc(alias = "__ull2double_rz")]
            ull2double_rz(n: u64) -> f64 [exact] = directed::integer(n as f64, n, Zero);
            /// `n` rounded down.
            #[doc(alias = "__ull2double_rd")]
            ull2double_rd(n: u64) -> f64 [exact] = directed::integer(n as f64, n, Down);
            /// `n` rounded up.
            #[doc(alias = "__ull2double_ru")]
            ull2double_ru(n: u64) -> f64 [exact] = directed::integer(n as f64, n, Up);
            /// `n` rounded to nearest even.
            #[doc(alias = "__int2float_rn")]
            int2float_rn(n: i32) -> f32 [exact] = n as f32;
            /// `n` rounded toward zero.
            #[doc(alias = "__int2float_rz")]
            int2float_rz(n: i32) -> f32 [exact] =
                directed::integer(n as f32, n.unsigned_abs().into(), Zero);
            /// `n` rounded down.
            #[doc(alias = "__int2float_rd")]
            int2float_rd(n: i32) -> f32 [exact] =
                directed::integer(n as f32, n.unsigned_abs().into(), Down);
            /// `n` rounded up.
            #[doc(alias = "__int2float_ru")]
            int2float_ru(n: i32) -> f32 [exact] =
                directed::integer(n as f32, n.unsigned_abs().into(), Up);
            /// `n` rounded to nearest even.
            #[doc(alias = "__uint2float_rn")]
            uint2float_rn(n: u32) -> f32 [exact] = n as f32;
            /// `n` rounded toward zero.
            #[doc(alias = "__uint2float_rz")]
            uint2float_rz(n: u32) -> f32 [exact] = directed::integer(n as f32, n.into(), Zero);
            /// `n` rounded down.
            #[doc(alias = "__uint2float_rd")]
            uint2float_rd(n: u32) -> f32 [exact] = directed::integer(n as f32, n.into(), Down);
            /// `n` rounded up.
            #[doc(alias = "__uint2float_ru")]
            uint2float_ru(n: u32) -> f32 [exact] = directed::integer(n as f32, n.into(), Up);
            /// `n` rounded to nearest even.
            #[doc(alias = "__ll2float_rn")]
            ll2float_rn(n: i64) -> f32 [exact] = n as f32;
            /// `n` rounded toward zero.
            #[doc(alias = "__ll2float_rz")]
            ll2float_rz(n: i64) -> f32 [exact] =
                directed::integer(n as f32, n.unsigned_abs(), Zero);
            /// `n` rounded down.
            #[doc(alias = "__ll2float_rd")]
            ll2float_rd(n: i64) -> f32 [exact] =
                directed::integer(n as f32, n.unsigned_abs(), Down);
            /// `n` rounded up.
            #[doc(alias = "__ll2float_ru")]
            ll2float_ru(n: i64) -> f32 [exact] = directed::integer(n as f32, n.unsigned_abs(), Up);
            /// `n` rounded to nearest even.
            #[doc(alias = "__ull2float_rn")]
            ull2float_rn(n: u64) -> f32 [exact] = n as f32;
            /// `n` rounded toward zero.
            #[doc(alias = "__ull2float_rz")]
            ull2float_rz(n: u64) -> f32 [exact] = directed::integer(n as f32, n, Zero);
            /// `n` rounded down.
            #[doc(alias = "__ull2float_rd")]
            ull2float_rd(n: u64) -> f32 [exact] = directed::integer(n as f32, n, Down);
            /// `n` rounded up.
            #[doc(alias = "__ull2float_ru")]
            ull2float_ru(n: u64) -> f32 [exact] = directed::integer(n as f32, n, Up);
            /// `x` rounded to nearest even.
            #[doc(alias = "__float2half_rn")]
            float2half_rn(x: f32) -> f16 [exact] = f16::from_f32_const(x);
            /// `x`, which needs no rounding.
            #[doc(alias = "__half2float")]
            half2float(x: f16) -> f32 [exact] = x.to_f32_const();
            /// The bits of `x`.
            #[doc(alias = "__float_as_int")]
            float_as_int(x: f32) -> i32 [exact] = x.to_bits() as i32;
            /// The bits of `x`.
            #[doc(alias = "__float_as_uint")]
            float_as_uint(x: f32) -> u32 [exact] = x.to_bits();
            /// The bits of `x`.
            #[doc(alias = "__double_as_longlong")]
            double_as_longlong(x: f64) -> i64 [exact] = x.to_bits() as i64;
            /// The high 32 bits of `x`.
            #[doc(alias = "__double2hiint")]
            double2hiint(x: f64) -> i32 [exact] = (x.to_bits() >> 32) as i32;
            /// The low 32 bits of `x`.
            #[doc(alias = "__double2loint")]
            double2loint(x: f64) -> i32 [exact] = x.to_bits() as i32;
            /// The float with these bits.
            #[doc(alias = "__int_as_float")]
            int_as_float(bits: i32) -> f32 [exact] = f32::from_bits(bits as u32);
            /// The float with these bits.
            #[doc(alias = "__uint_as_float")]
            uint_as_float(bits: u32) -> f32 [exact] = f32::from_bits(bits);
            /// The float with these bits.
            #[doc(alias = "__longlong_as_double")]
            longlong_as_double(bits: i64) -> f64 [exact] = f64::from_bits(bits as u64);
            /// The float with these high and low 32 bits.
            #[doc(alias = "__hiloint2double")]
            hiloint2double(high: i32, low: i32) -> f64 [exact] =
                f64::from_bits(((high as u64) << 32) | low as u32 as u64);
        }
    };
}
