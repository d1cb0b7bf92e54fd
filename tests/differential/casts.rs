//! Casts and conversions between kinds of value. Those of each integer width are with that width.

use std::mem::transmute;

suite! {
    widen(x: f32) = x as f64;
    narrow(x: f64) = x as f32;
    narrow_and_widen(x: f64) = x as f32 as f64;
    product_in_f64(x: f32, y: f32) = (f64::from(x) * f64::from(y) + 1.0) as f32;
    pointer_sized(x: f32, y: f64) = (x as usize, x as isize, y as usize, y as isize);
    from_pointer_sized(a: usize, b: isize) = (a as f32, a as f64, b as f32, b as f64);
    pointer_sized_arithmetic(a: usize, b: isize) =
        (a.checked_add_signed(b), a.checked_div(b.unsigned_abs()), b.checked_mul(a as isize));
    round_trips(a: i32, b: u64) = (a as f32 as i32, b as f64 as u64, b as f32 as u64);
    wide_round_trips(a: i128) = (a as f32 as i128, a as f64 as i128, a as u128 as f32 as u128);
    huge_to_wide(x: f64) = ((x * 1e30) as i128, (x * 1e36) as u128);
    sign_chains(a: u8, b: i64) = (a as i8 as u64, a as i8 as u16 as i32, b as i16 as u32, b as u8 as i128);
    from_bool(a: u8, b: u8) = ((a < b) as i32, -((a == b) as i64), f32::from(a > b));
    to_char(a: u8, b: u32) = (a as char, char::from_u32(b));
    from_char(c: char) = (c as u8, c as i16, u64::from(c), u8::try_from(c).ok());
    float_bits(a: u32, b: u64) = (f32::from_bits(a), f64::from_bits(b));
    bits_of_floats(x: f32, y: f64) = (x.to_bits(), y.to_bits());
    split_words(a: u128) = bytemuck::cast::<u128, [u32; 4]>(a);
    join_bytes(a: u32, b: u32) = {
        // SAFETY: any bytes are integers.
        unsafe { transmute::<[[u8; 4]; 2], [i16; 4]>([a.to_be_bytes(), b.to_le_bytes()]) }
    };
    high_products(a: u64, b: i64) =
        (((u128::from(a) * u128::from(b as u64)) >> 64) as u64, ((i128::from(a as i64) * i128::from(b)) >> 64) as i64);
    widening_products(a: i32, b: u16) = (i64::from(a) * i64::from(b), u32::from(b) * u32::from(a as u16));
    modular_product(a: u64, b: u64, m: u64) = (u128::from(a) * u128::from(b)).checked_rem(m.into());
    fixed_point(x: f32) = (((x * 65536.0) as i32 >> 4) as f32 / 4096.0, (x.clamp(0.0, 1.0) * 255.0 + 0.5) as u8);
    unit_interval(a: u32, b: u64) = ((a >> 8) as f32 / 16_777_216.0, (b >> 11) as f64 / (1_u64 << 53) as f64);
}
