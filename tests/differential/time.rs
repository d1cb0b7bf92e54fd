//! `Duration` arithmetic.

use std::time::Duration;

fn time(seconds: u64, nanos: u32) -> Duration {
    Duration::new(seconds, nanos % 1_000_000_000)
}

suite! {
    from_units(n: u64) = [Duration::from_millis(n), Duration::from_micros(n), Duration::from_nanos(n)];
    carry(s: u32, n: u32) = Duration::new(s.into(), n);
    to_units(s: u64, n: u32) = (time(s, n).as_nanos(), time(s, n).as_micros(), time(s, n).as_millis());
    fractions(s: u64, n: u32) = (time(s, n).subsec_millis(), time(s, n).subsec_micros(), time(s, n).is_zero());
    add(s: u64, t: u64, n: u32, m: u32) = (time(s, n).checked_add(time(t, m)), time(s, n).saturating_add(time(t, m)));
    sub(s: u64, t: u64, n: u32, m: u32) = (time(s, n).checked_sub(time(t, m)), time(s, n).abs_diff(time(t, m)));
    mul(s: u64, by: u32, n: u32) = (time(s, n).checked_mul(by), time(s, n).saturating_mul(by));
    div(s: u64, by: u32, n: u32) = time(s, n).checked_div(by);
    order(s: u64, t: u64, n: u32, m: u32) = (time(s, n).cmp(&time(t, m)), time(s, n).max(time(t, m)));
    to_floats(s: u64, n: u32) = (time(s, n).as_secs_f32(), time(s, n).as_secs_f64());
    from_f32(x: f32) = Duration::try_from_secs_f32(x).ok();
    from_f64(x: f64) = Duration::try_from_secs_f64(x).ok();
    scale(s: u32, n: u32) = (time(s.into(), n).mul_f64(2.7), time(s.into(), n).div_f32(1.5));
    ratio(s: u64, t: u64, n: u32, m: u32) = time(s, n).div_duration_f64(time(t, m));
    sum(v: &[u32]) = v.iter().map(|&n| Duration::from_micros(n.into())).sum::<Duration>();
}
