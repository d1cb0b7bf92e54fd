//! The float operations that IEEE 754 defines to the bit.

macro_rules! floats {
    ($($module:ident $type:ident)*) => {$(
        mod $module {
            type T = $type;

            suite! {
                add(x: T, y: T) = x + y;
                sub(x: T, y: T) = x - y;
                mul(x: T, y: T) = x * y;
                div(x: T, y: T) = x / y;
                rem(x: T, y: T) = x % y;
                neg_abs(x: T) = (-x, x.abs(), -x.abs(), 0.0 - x);
                by_constants(x: T) = [x / 3.0, x / 4.0, x * 2.0, x + 0.0, x * 0.0, 1.0 / x, x % 1.0];
                unfused(x: T, y: T, z: T) = (x * y + z, z - x * y);
                fused(x: T, y: T, z: T) = (x.mul_add(y, z), x.mul_add(y, -(x * y)));
                association(x: T, y: T, z: T) = ((x + y) + z, x + (y + z), (x + y) - x);
                sqrt(x: T) = (x.sqrt(), 1.0 / x.sqrt());
                roundings(x: T) = [x.floor(), x.ceil(), x.trunc(), x.round_ties_even()];
                round(x: T) = x.round();
                fract(x: T) = x.fract();
                copysign(x: T, y: T) = (x.copysign(y), x.signum());
                // Adding zero settles the sign of a zero, which std leaves open.
                min_max(x: T, y: T) = (x.min(y) + 0.0, x.max(y) + 0.0);
                select(x: T, y: T) = (if x < y { x } else { y }, if x >= y { x } else { y });
                clamp(x: T) = (x.clamp(0.0, 1.0), x.clamp(-1.0, 1.0));
                comparisons(x: T, y: T) = [x < y, x <= y, x == y, x != y, x >= y, x > y];
                orderings(x: T, y: T) = (x.partial_cmp(&y), x.total_cmp(&y));
                classes(x: T) = (x.classify() as u8, x.is_sign_negative());
                euclid(x: T, y: T) = (x.div_euclid(y), x.rem_euclid(y));
                rounded_casts(x: T) = (x.floor() as i32, x.ceil() as u8, x.round() as i64, x.round_ties_even() as u32);
                sum(values: &[T]) = (values.iter().sum::<T>(), values.iter().product::<T>());
                compensated_sum(values: &[T]) = values.iter().fold((0.0, 0.0), |(sum, lost): (T, T), x| {
                    let term = x - lost;
                    (sum + term, ((sum + term) - sum) - term)
                });
                horner(coefficients: &[T], x: T) = coefficients.iter().fold(0.0, |sum: T, c| sum * x + c);
                greatest(values: &[T]) = values.iter().copied().max_by(T::total_cmp);
                quadratic(a: T, b: T, c: T) = (-b + (b * b - 4.0 * a * c).sqrt()) / (2.0 * a);
                newton(x: T) = (0..6).fold(x, |root, _| 0.5 * (root + x / root));
                escape_time(re: T, im: T) = {
                    let step = |&(x, y): &(T, T)| Some((x * x - y * y + re, 2.0 * x * y + im));
                    std::iter::successors(Some((re, im)), step).take(50).position(|(x, y)| x * x + y * y > 4.0)
                };
            }
        }
    )*};
}

floats! {
    single f32
    double f64
}
