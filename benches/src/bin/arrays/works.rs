//! The rows. Each has CuPy's expression, ours, and the value of any element of the result.

use crate::data::Data;
use crate::suite::{Group, Suite};
use kernel_algorithms::random::rand_core::Rng;
use kernel_algorithms::random::{Generator, Philox};
use kernel_array::prelude::*;
use kernel_array::{PadMode, concatenate, stack, where_};
use kernel_benches::Outcome;

pub fn arithmetic(suite: &mut Suite<'_>, data: &Data) -> Outcome {
    let (m, len, (_, columns), at) = (&data.m, data.m.len(), data.m.dim(), |i| data.x(i));
    let x = m.view().into_shape_with_order(len)?;
    suite.group = Group::Arithmetic;
    let saxpy = |y: &mut Array2<f32>, a: f32| Zip::from(y).and(m).for_each(move |y, x| *y += a * x);
    suite.in_place(
        ("saxpy(half, m, out)", 3.0, &data.n),
        |y| saxpy(y, 0.5),
        |i| data.y(i) + 0.5 * at(i),
    );
    if m.len_of(Axis(0)) == columns {
        let across = |i: usize| at(i % columns * columns + i / columns);
        suite.row(("m + m.T", 3.0, len), || Ok(m + m.t()), |i| at(i) + across(i));
    }
    suite.row(("m + m[0]", 2.0, len), || Ok(m + m.row(0)), |i| at(i) + at(i % columns));
    let (even, odd) = (x.slice(s![..;2]), x.slice(s![1..;2]));
    suite.row(("x[::2] + x[1::2]", 1.5, len / 2), || Ok(even + odd), |i| at(2 * i) + at(2 * i + 1));
    let (head, tail) = (x.slice(s![..-1]), x.slice(s![1..]));
    suite.row(("x[:-1] + x[1:]", 2.0, len - 1), || Ok(head + tail), |i| at(i) + at(i + 1));
    let few = x.slice(s![..len.min(1024)]);
    suite.row(("x[:1024] + x[:1024]", 0.0, few.len()), || Ok(few + few), |i| 2.0 * at(i));
    Ok(())
}

pub fn sums(suite: &mut Suite<'_>, data: &Data) {
    let (m, (rows, columns)) = (&data.m, data.m.dim());
    let sum =
        |first: usize, len: usize, step: usize| (0..len).map(|i| data.x(first + i * step)).sum();
    let passes = |terms: usize| 1.0 + 1.0 / terms as f64;
    suite.group = Group::Sums;
    suite.row(
        ("m.sum(0)", passes(rows), columns),
        || m.sum_axis(Axis(0)),
        |j| sum(j, rows, columns),
    );
    suite.row(
        ("m.sum(1)", passes(columns), rows),
        || m.sum_axis(Axis(1)),
        |i| sum(i * columns, columns, 1),
    );
    suite.row(("m.sum()", 1.0, 1), || m.sum_axis(..), |_| sum(0, m.len(), 1));
}

pub fn products(suite: &mut Suite<'_>, data: &Data) -> Outcome {
    let (m, n, len, (rows, columns)) = (&data.m, &data.n, data.m.len(), data.m.dim());
    // The sum of `count` products, given the first index and the step in `m` and in `n`.
    let dot = |count: usize, [a, down]: [usize; 2], [b, across]: [usize; 2]| {
        (0..count).map(|k| data.x(a + k * down) * data.y(b + k * across)).sum::<f64>()
    };
    let (x, y) = (m.view().into_shape_with_order(len)?, n.view().into_shape_with_order(len)?);
    suite.group = Group::Products;
    let (passes, u, v) =
        (1.0 + (rows + columns) as f64 / len as f64, y.slice(s![..rows]), n.row(0));
    suite.row(("m @ n[0]", passes, rows), || m.dot(&v), |i| dot(columns, [i * columns, 1], [0, 1]));
    suite.row(
        ("y[:len(m)] @ m", passes, columns),
        || u.dot(m),
        |j| dot(rows, [j, columns], [0, 1]),
    );
    if rows >= columns {
        let (side, exact) = (n.slice(s![..columns, ..]), |i: usize| [i / columns, i % columns]);
        let each = |[i, j]: [usize; 2]| dot(columns, [i * columns, 1], [j, columns]);
        suite.row(("m @ n[:m.shape[1]]", 2.0, len), || m.dot(&side), |i| each(exact(i)));
        let each = |[i, j]: [usize; 2]| dot(rows, [i, columns], [j, columns]);
        suite.row(("m.T @ n", 2.0, columns * columns), || m.t().dot(n), |i| each(exact(i)));
    }
    if rows <= columns {
        let each = |i: usize| dot(columns, [i / rows * columns, 1], [i % rows * columns, 1]);
        suite.row(("m @ n.T", 2.0, rows * rows), || m.dot(&n.t()), each);
        let (side, each) = (n.slice(s![.., ..rows]), |i: usize| {
            dot(rows, [i % columns, columns], [i / columns * columns, 1])
        });
        suite.row(("n[:, :len(m)] @ m", 2.0, len), || side.dot(m), each);
    }
    if rows != columns {
        return Ok(());
    }
    suite.row(("x @ y", 2.0, 1), || x.matmul(&y), |_| dot(len, [0, 1], [0, 1]));
    for side in [4, 16, 32, 128].into_iter().filter(|side| side * side <= len) {
        let (area, tall) = (side * side, (len / side, side));
        let (a, b) = (x.into_shape_with_order(tall)?, y.into_shape_with_order(tall)?);
        let work = format!("x.reshape(-1, {side}).T @ y.reshape(-1, {side})");
        suite.row(
            (&work, 2.0, area),
            || a.t().dot(&b),
            |i| dot(tall.0, [i / side, side], [i % side, side]),
        );
        let (work, first) = (
            format!("x.reshape(-1, {side}) @ y.reshape(-1, {side})[:{side}]"),
            b.slice(s![..side, ..]),
        );
        suite.row(
            (&work, 2.0, len),
            || a.dot(&first),
            |i| dot(side, [i / side * side, 1], [i % side, side]),
        );
        let (work, batch) = (
            format!("x.reshape(-1, {side}, {side}) @ y.reshape(-1, {side}, {side})"),
            (len / area, side, side),
        );
        let (a, b) = (x.into_shape_with_order(batch)?, y.into_shape_with_order(batch)?);
        let exact = |i: usize| dot(side, [i / side * side, 1], [i / area * area + i % side, side]);
        suite.row((&work, 3.0, len), || a.matmul(&b), exact);
    }
    Ok(())
}

pub fn selections(suite: &mut Suite<'_>, data: &Data) {
    let (m, len, (_, columns)) = (&data.m, data.m.len(), data.m.dim());
    suite.group = Group::Everyday;
    for (axis, picks) in data.picks.iter().enumerate() {
        let picked = |list: &[usize], i: usize| match axis {
            0 => data.x(list[i / columns] * columns + i % columns),
            _ => data.x(i / list.len() * columns + list[i % list.len()]),
        };
        let passes = 2.0 + 2.0 * picks.host.len() as f64 / len as f64;
        let work = format!("m.take(order[{axis}], {axis})");
        suite.row(
            (&work, passes, len),
            || m.select(Axis(axis), &picks.order),
            |i| picked(&picks.host, i),
        );
        let work = format!("m.take(cp.asarray(host[{axis}]), {axis})");
        suite.row(
            (&work, passes, len),
            || m.select(Axis(axis), &picks.host),
            |i| picked(&picks.host, i),
        );
        let work = format!("m.compress(keep[{axis}], {axis})");
        suite.row(
            (&work, 1.0, len / picks.host.len() * picks.kept.len()),
            || m.compress(&picks.keep, Axis(axis)),
            |i| picked(&picks.kept, i),
        );
    }
}

pub fn masks(suite: &mut Suite<'_>, data: &Data) -> Outcome {
    let Data { m, n, mask, hits, .. } = data;
    let (len, count, (rows, columns)) = (m.len(), hits.len(), m.dim());
    let hit = |i: usize| hits[i] as usize;
    let choose = |i: usize, if_set: f64, or: f64| if data.x(i) < 0.5 { if_set } else { or };
    suite.group = Group::Everyday;
    suite.row(("m[mask]", 1.75, count), || m.extract(mask), |i| data.x(hit(i)));
    suite.in_place(
        ("assign(out, mask, half)", 2.25, n),
        |a| a.assign_where(mask, 0.5),
        |i| choose(i, 0.5, data.y(i)),
    );
    let (values, mixed) = (m.extract(mask)?, |i| choose(i, data.x(i), data.y(i)));
    suite.in_place(("assign(out, mask, values)", 2.75, n), |a| a.place(mask, &values), mixed);
    suite.in_place(("cp.copyto(out, m, where=mask)", 3.25, n), |a| a.assign_where(mask, m), mixed);
    suite.row(("cp.where(mask, m, n)", 3.25, len), || where_(mask, m, n), mixed);
    suite.row(
        ("cp.where(mask, m, half)", 2.25, len),
        || where_(mask, m, 0.5),
        |i| choose(i, data.x(i), 0.5),
    );
    suite.row(("cp.flatnonzero(mask)", 1.25, count), || mask.flatnonzero(), |i| hit(i) as f64);
    suite.row(
        ("mask.nonzero()", 2.25, count),
        || Ok(mask.nonzero()?.remove(1)),
        |i| (hit(i) % columns) as f64,
    );
    suite.row(
        ("cp.count_nonzero(mask)", 0.25, 1),
        || mask.count_nonzero_axis(..),
        |_| count as f64,
    );
    let in_row = |i: usize| (0..columns).map(|j| choose(i * columns + j, 1.0, 0.0)).sum::<f64>();
    suite.row(("mask.any(1)", 0.25, rows), || mask.any_axis(Axis(1)), |i| in_row(i).min(1.0));
    suite.row(("mask.all()", 0.25, 1), || mask.all_axis(..), |_| f64::from(count == len));
    let reversed = mask.slice(s![..;-1, ..]);
    let above = |i: usize| (rows - 1 - i / columns) * columns + i % columns;
    suite.row(
        ("mask & mask[::-1]", 0.75, len),
        || Ok(mask & reversed),
        |i| choose(i, choose(above(i), 1.0, 0.0), 0.0),
    );
    Ok(())
}

pub fn functions(suite: &mut Suite<'_>, data: &Data) {
    let (m, n, len, (_, columns)) = (&data.m, &data.n, data.m.len(), data.m.dim());
    let (x, y) = (|i| data.x(i), |i| data.y(i));
    suite.group = Group::Everyday;
    suite.row(("m < half", 1.25, len), || m.less(0.5), |i| f64::from(x(i) < 0.5));
    suite.row(("m < n", 2.25, len), || m.less(n), |i| f64::from(x(i) < y(i)));
    suite.row(("m < n[0]", 1.25, len), || m.less(&n.row(0)), |i| f64::from(x(i) < y(i % columns)));
    suite.row(("m.clip(0.25, 0.75)", 2.0, len), || m.clamp(0.25, 0.75), |i| x(i).clamp(0.25, 0.75));
    suite.row(("cp.maximum(m, n)", 3.0, len), || m.maximum(n), |i| x(i).max(y(i)));
    suite.row(("cp.isnan(m)", 1.25, len), || m.is_nan(), |_| 0.0);
    suite.row(("cp.sqrt(m)", 2.0, len), || m.sqrt(), |i| x(i).sqrt());
    suite.row(("cp.exp(m)", 2.0, len), || m.exp(), |i| x(i).exp());
    suite.row(("cp.log1p(m)", 2.0, len), || m.ln_1p(), |i| x(i).ln_1p());
    suite.row(("cp.sin(m)", 2.0, len), || m.sin(), |i| x(i).sin());
    suite.row(("cp.tanh(m)", 2.0, len), || m.tanh(), |i| x(i).tanh());
    suite.row(("m**n", 3.0, len), || m.powf(n), |i| x(i).powf(y(i)));
    let upper = |i: usize| if i % columns >= i / columns { x(i) } else { 0.0 };
    suite.row(("cp.triu(m)", 2.0, len), || m.triu(0), upper);
}

pub fn joins(suite: &mut Suite<'_>, data: &Data) {
    let (m, len, (rows, columns)) = (&data.m, data.m.len(), data.m.dim());
    let both = [m.view(), data.n.view()];
    // The parts take turns, with `run` elements each.
    let joined = |run: usize| {
        move |i: usize| [Data::x, Data::y][i / run % 2](data, i / (2 * run) * run + i % run)
    };
    suite.group = Group::Everyday;
    for (axis, run) in [len, columns].into_iter().enumerate() {
        let work = format!("cp.concatenate([m, n], {axis})");
        suite.row((&work, 4.0, 2 * len), || concatenate(Axis(axis), &both), joined(run));
    }
    for (axis, run) in [(0, len), (2, 1)] {
        let work = format!("cp.stack([m, n], {axis})");
        suite.row((&work, 4.0, 2 * len), || stack(Axis(axis), &both), joined(run));
    }

    // Each mode, with the indices that it reads before and after an axis of `len`.
    type Sources = fn(usize) -> Option<[usize; 2]>;
    let modes: [(_, _, Sources); 4] = [
        ("constant", PadMode::Constant(0.0), |_| None),
        ("edge", PadMode::Edge, |len| Some([0, len - 1])),
        ("reflect", PadMode::Reflect, |len| Some([1, len - 2])),
        ("wrap", PadMode::Wrap, |len| Some([len - 1, 0])),
    ];
    let padded = (rows + 2) * (columns + 2);
    for (name, mode, sources) in modes {
        let source = |at: usize, len: usize| match at {
            0 => sources(len).map(|ends| ends[0]),
            _ if at > len => sources(len).map(|ends| ends[1]),
            _ => Some(at - 1),
        };
        let exact = |i: usize| {
            let at = source(i / (columns + 2), rows).zip(source(i % (columns + 2), columns));
            at.map_or(0.0, |(i, j)| data.x(i * columns + j))
        };
        let (work, passes) = (format!("cp.pad(m, 1, '{name}')"), 1.0 + padded as f64 / len as f64);
        suite.row((&work, passes, padded), || m.pad(1, mode), exact);
    }
}

/// The works that have only one shape.
pub fn sequences(suite: &mut Suite<'_>, data: &Data) {
    let (device, len, (side, _)) = (suite.device, data.m.len(), data.m.dim());
    suite.group = Group::Everyday;
    let line = || Array::linspace(device, 1.0_f32, 2.0, len);
    suite.row(("cp.linspace(1, 2, m.size, dtype='f4')", 1.0, len), line, |i| {
        1.0 + i as f64 / (len - 1) as f64
    });
    let count = || Array::range(device, 0, len as i32, 1);
    suite.row(("cp.arange(m.size, dtype='i4')", 1.0, len), count, |i| i as f64);
    let eye = || Array2::<f32>::eye(device, side);
    suite.row(("cp.eye(len(m), dtype='f4')", 1.0, side * side), eye, |i| {
        f64::from(i % (side + 1) == 0)
    });
}

pub fn random(suite: &mut Suite<'_>, data: &Data) {
    let (device, len, shape) = (suite.device, data.m.len(), data.m.dim());
    let after = |words: usize| {
        let mut rng = Philox::new(1, 0);
        rng.skip(words as u64);
        rng
    };
    suite.group = Group::Everyday;
    let uniform = || Array2::<f32>::random(device, shape, &mut after(0));
    suite.row(("rng.random(m.shape, cp.float32)", 1.0, len), uniform, |i| {
        after(i).uniform::<f32>().into()
    });
    let normal = || Array2::<f32>::standard_normal(device, shape, &mut after(0));
    let exact = |i: usize| after(i / 2 * 2).normal_pair::<f32>()[i % 2].into();
    suite.row(("rng.standard_normal(m.shape, cp.float32)", 1.0, len), normal, exact);
    let integers = || Array2::<i32>::integers(device, shape, 0..1000, &mut after(0));
    let exact = |i: usize| ((u128::from(after(2 * i).next_u64()) * 1000) >> 64) as f64;
    suite.row(("rng.integers(0, 1000, m.shape, cp.int32)", 1.0, len), integers, exact);
}
