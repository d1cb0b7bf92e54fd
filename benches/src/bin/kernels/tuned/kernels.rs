//! The tuned kernels.

use kernel_runtime::prelude::*;

#[kernel(fma)]
pub fn saxpy(a: f32, x: &[f32], y: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < y.len() {
        y[i].set(a * x[i] + y[i].get());
    }
}

fn warp_sum(mut value: f32) -> f32 {
    for distance in [16, 8, 4, 2, 1] {
        value += warp::shuffle_down(value, distance);
    }
    value
}

#[kernel(fma)]
pub fn sum(x: &[Vector4<f32>], total: &[Slot<f32>]) {
    let partial = shared![f32; 32];
    let mut mine = 0.0;
    for i in grid::stride(x.len()) {
        let v = x[i];
        mine += v.x + v.y + v.z + v.w;
    }
    let t = thread::idx().x as usize;
    mine = warp_sum(mine);
    if t.is_multiple_of(32) {
        partial[t / 32].set(mine);
    }
    block::sync();
    if t < 32 {
        mine = warp_sum(if t < block::dim().x as usize / 32 { partial[t].get() } else { 0.0 });
        if t == 0 {
            total[0].atomic_add(mine);
        }
    }
}

#[kernel(fma)]
pub fn transpose(n: usize, input: &[f32], output: &[Slot<f32>]) {
    let tile = shared![[f32; 33]; 32];
    let (x, y) = (thread::idx().x as usize, thread::idx().y as usize);
    let (left, top) = (block::idx().x as usize * 32, block::idx().y as usize * 32);
    for j in (0..32).step_by(8) {
        tile[y + j][x].set(input[(top + y + j) * n + left + x]);
    }
    block::sync();
    for j in (0..32).step_by(8) {
        output[(left + y + j) * n + top + x].set(tile[x][y + j].get());
    }
}

#[kernel(fma)]
pub fn stencil(n: usize, input: &[f32], output: &[Slot<f32>]) {
    let (x, y) = thread::global_index_2d();
    if x > 0 && y > 0 && x < n - 1 && y < n - 1 {
        let i = y * n + x;
        let around = input[i - 1] + input[i + 1] + input[i - n] + input[i + n];
        output[i].set(0.5 * input[i] + 0.125 * around);
    }
}

#[kernel(fma)]
pub fn histogram(data: &[Vector4<u32>], counts: &[Slot<u32>]) {
    let bins = shared![u32; 256];
    let t = thread::idx().x as usize;
    bins[t].set(0);
    block::sync();
    for i in grid::stride(data.len()) {
        for word in *data[i] {
            for byte in word.to_le_bytes() {
                bins[usize::from(byte)].atomic_add(1);
            }
        }
    }
    block::sync();
    counts[t].atomic_add(bins[t].get());
}

#[kernel(fma)]
pub fn nbody(bodies: &[Vector4<f32>], pull: &[Slot<Vector4<f32>>]) {
    let tile = shared![Vector4<f32>; 256];
    let (t, i) = (thread::idx().x as usize, thread::global_index());
    let (me, mut a) = (bodies[i], Vector4::splat(0.0));
    for chunk in bodies.chunks_exact(256) {
        tile[t].set(chunk[t]);
        block::sync();
        for other in tile.iter().map(Slot::get) {
            let (dx, dy, dz) = (other.x - me.x, other.y - me.y, other.z - me.z);
            let inverse = math::rsqrtf(dx * dx + dy * dy + dz * dz + 0.01);
            let strength = other.w * inverse * inverse * inverse;
            a.x += dx * strength;
            a.y += dy * strength;
            a.z += dz * strength;
        }
        block::sync();
    }
    pull[i].set(a);
}

#[kernel(fma)]
pub fn mandelbrot(n: usize, left: f32, top: f32, step: f32, output: &[Slot<f32>]) {
    let (x, y) = thread::global_index_2d();
    let (cr, ci) = (left + x as u32 as f32 * step, top + y as u32 as f32 * step);
    let (mut re, mut im, mut count) = (0.0_f32, 0.0_f32, 0_u32);
    while count < 512 && re * re + im * im <= 4.0 {
        (re, im) = (re * re - im * im + cr, 2.0 * re * im + ci);
        count += 1;
    }
    output[y * n + x].set(count as f32);
}

/// Each block makes 128 × 128 of `c`, and each thread 8 × 8 of that.
#[kernel(fma, max_threads = 256, min_blocks = 2)]
pub fn sgemm(n: usize, a: &[Vector4<f32>], b: &[Vector4<f32>], c: &[Slot<Vector4<f32>>]) {
    let a_tile = shared![[f32; 128]; 8];
    let b_tile = shared![[Vector4<f32>; 32]; 8];
    let t = thread::idx().x as usize;
    let (down, across, width) = (t / 16, t % 16, n / 4);
    let (row, column) = (block::idx().y as usize * 128, block::idx().x as usize * 32);
    let mut sums = [[0.0_f32; 8]; 8];
    for step in 0..n / 8 {
        let part = a[(row + t / 2) * width + step * 2 + t % 2];
        for j in 0..4 {
            a_tile[t % 2 * 4 + j][t / 2].set(part[j]);
        }
        b_tile[t / 32][t % 32].set(b[(step * 8 + t / 32) * width + column + t % 32]);
        block::sync();
        for k in 0..8 {
            unroll!();
            let (p, q) = (b_tile[k][across].get(), b_tile[k][across + 16].get());
            let from_b = [p.x, p.y, p.z, p.w, q.x, q.y, q.z, q.w];
            for (i, sums) in sums.iter_mut().enumerate() {
                let from_a = a_tile[k][down * 8 + i].get();
                for (sum, from_b) in sums.iter_mut().zip(from_b) {
                    *sum += from_a * from_b;
                }
            }
        }
        block::sync();
    }
    for (i, sums) in sums.iter().enumerate() {
        for (half, s) in sums.chunks_exact(4).enumerate() {
            let at = (row + down * 8 + i) * width + column + across + half * 16;
            c[at].set(Vector4::new(s[0], s[1], s[2], s[3]));
        }
    }
}

#[kernel(fma)]
pub fn black_scholes(
    rate: f32,
    volatility: f32,
    spot: &[f32],
    strike: &[f32],
    years: &[f32],
    prices: &[Slot<Vector2<f32>>],
) {
    let i = thread::global_index();
    if i < prices.len() {
        let (s, k, t) = (spot[i], strike[i], years[i]);
        let spread = volatility * t.sqrt();
        let d1 = ((s / k).ln() + (rate + 0.5 * volatility * volatility) * t) / spread;
        let discounted = k * (-rate * t).exp();
        let call = s * math::normcdff(d1) - discounted * math::normcdff(d1 - spread);
        prices[i].set(Vector2::new(call, call - s + discounted));
    }
}

fn uniform(state: &mut u64) -> f32 {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    ((*state >> 40) as u32 + 1) as f32 * (1.0 / 16777216.0)
}

/// The payoff of an Asian option along one random path for each thread.
#[kernel(fma)]
pub fn monte_carlo(pairs: u32, drift: f32, volatility: f32, seeds: &[u64], payoffs: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < payoffs.len() {
        let (mut state, mut price, mut total) = (seeds[i], 1.0_f32, 0.0);
        for _ in 0..pairs {
            let radius = (-2.0 * uniform(&mut state).ln()).sqrt();
            let (sine, cosine) = math::sincospif(2.0 * uniform(&mut state));
            for normal in [radius * sine, radius * cosine] {
                price *= (drift + volatility * normal).exp();
                total += price;
            }
        }
        payoffs[i].set((total / (2 * pairs) as f32 - 0.9).max(0.0));
    }
}
