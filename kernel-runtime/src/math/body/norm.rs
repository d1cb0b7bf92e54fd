//! Euclidean lengths, free of overflow and underflow on the way. An infinity outranks a NaN.

#[inline]
pub fn norm(values: &[f64]) -> f64 {
    let (squares, scale) = scaled_squares(values);
    squares.sqrt() / scale
}

#[inline]
pub fn rnorm(values: &[f64]) -> f64 {
    let (squares, scale) = scaled_squares(values);
    scale / squares.sqrt()
}

#[inline]
pub fn normf(values: &[f32]) -> f32 {
    wide_squares(values).sqrt() as f32
}

#[inline]
pub fn rnormf(values: &[f32]) -> f32 {
    (1.0 / wide_squares(values).sqrt()) as f32
}

/// The sum of the squares of the values, each first multiplied by a power of 2, and that power.
#[inline]
fn scaled_squares(values: &[f64]) -> (f64, f64) {
    const fn two_to(power: i64) -> f64 {
        f64::from_bits(((1023 + power) as u64) << 52)
    }
    let largest = values.iter().fold(0.0, |most, x| if x.abs() > most { x.abs() } else { most });
    let scale = match largest {
        f64::INFINITY => return (f64::INFINITY, 1.0),
        _ if largest > const { two_to(400) } => const { two_to(-600) },
        _ if largest < const { two_to(-400) } => const { two_to(700) },
        _ => 1.0,
    };
    // Compensated summation, so that the error does not grow with the count.
    let (mut sum, mut lost) = (0.0, 0.0);
    for value in values {
        let x = value * scale;
        let square = x * x;
        let (large, small) = if sum < square { (square, sum) } else { (sum, square) };
        sum += square;
        lost += (small - (sum - large)) + x.mul_add(x, -square);
    }
    (sum + lost, scale)
}

#[inline]
fn wide_squares(values: &[f32]) -> f64 {
    if values.iter().any(|x| x.is_infinite()) {
        return f64::INFINITY;
    }
    values.iter().map(|&x| f64::from(x)).fold(0.0, |sum, x| x.mul_add(x, sum))
}
