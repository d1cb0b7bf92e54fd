use crate::cases::{Case, Matrix, cases, panic_of, refusal};
use kernel_algorithms::{Counted, Index, gather, scatter};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, ViolationKind};
use kernel_tests::{Outcome, on_both};
use rand::RngExt;
use rand::seq::SliceRandom;
use std::fmt::Debug;

/// Gathers with repeats, and scatters to half of a buffer.
fn check<T: Pod + Debug, I: Index + From<u32>>(device: &Device, case: &mut Case<'_>) -> Outcome {
    let (data, len) = (case.random::<T>(), case.len);
    let place = |case: &Case<'_>, indices: &[u32]| {
        case.place(&indices.iter().map(|&index| I::from(index)).collect::<Vec<_>>())
    };
    let sources: Vec<_> = (0..len).map(|_| case.rng.random_range(0..len as u32)).collect();
    let (input, mut output) = (case.place(&data)?, case.room(len)?);
    gather(device, &input.get(), &place(case, &sources)?.get(), &mut output.get_mut())?;
    output.expect(&sources.iter().map(|&at| data[at as usize]).collect::<Vec<_>>())?;

    let mut targets: Vec<_> = (0..2 * len as u32).collect();
    targets.shuffle(&mut case.rng);
    let mut output = case.room(2 * len)?;
    let mut expected = output.inside()?;
    data.iter().zip(&targets).for_each(|(&value, &at)| expected[at as usize] = value);
    scatter(device, &input.get(), &place(case, &targets[..len])?.get(), &mut output.get_mut())?;
    Ok(output.expect(&expected)?)
}

on_both! {
    fn elements_of_any_size_follow_their_indices(device) {
        for mut case in cases(device, 4097).chain(cases(device, 1024).skip(3).take(2)) {
            check::<u8, i64>(device, &mut case)?;
            check::<Matrix, u32>(device, &mut case)?;
            check::<[u32; 4], u32>(device, &mut case)?;
        }
    }

    /// The positions are in a full warp and in the partial one.
    fn a_bad_index_is_named(device) {
        let (input, mut output) = (device.zeros::<u8>(600)?, device.zeros(600)?);
        for (position, index) in [(0, 600), (511, -1), (599, i64::MAX)] {
            let mut indices: Vec<i64> = (0..600).collect();
            indices[position] = index;
            let indices = device.upload(&indices)?;
            let expected = format!("`indices[{position}]` is {index}, but it must be in 0..600");
            assert_eq!(panic_of(device, gather(device, &input, &indices, &mut output)), expected);
            assert_eq!(panic_of(device, scatter(device, &input, &indices, &mut output)), expected);
        }
        let indices = device.zeros::<i64>(600)?;
        assert!(panic_of(device, gather(device, &input.slice(..0), &indices, &mut output)).ends_with("0..0"));
        assert!(refusal(gather(device, &input, &indices.slice(1..), &mut output)).starts_with("`output` has 600"));
        assert!(refusal(scatter(device, &input, &indices.slice(1..), &mut output)).starts_with("`input` has 600"));
    }

    fn a_graph_follows_as_many_indices_as_the_count_says(device) {
        let mut case = cases(device, 2100).nth(4).unwrap();
        let (data, capacity) = (case.random::<u32>(), case.len);
        let (input, mut indices, mut count) = (device.upload(&data)?, device.zeros::<u32>(capacity)?, device.zeros(1)?);
        let (mut gathered, mut scattered) = (device.zeros(capacity)?, device.zeros(capacity)?);
        let graph = device.record(|stream| {
            stream.fill(&mut gathered, 0)?;
            stream.fill(&mut scattered, 0)?;
            gather(stream, &input, &Counted::new(&indices, &count)?, &mut gathered)?;
            scatter(stream, &input, &Counted::new(&indices, &count)?, &mut scattered)
        })?;
        for len in [capacity, 0, 255, 256, 1025] {
            // The indices reverse the first `len` elements. Any later one would be an error.
            let reversal: Vec<_> = (0..capacity).map(|at| len.wrapping_sub(at + 1) as u32).collect();
            device.upload_into(&reversal, &mut indices)?;
            device.fill(&mut count, len)?;
            device.replay(&graph)?;
            let mut expected: Vec<_> = data[..len].iter().copied().rev().collect();
            expected.resize(capacity, 0);
            assert!(gathered.to_vec()? == expected && scattered.to_vec()? == expected, "{len}");
        }
        device.fill(&mut count, capacity + 1)?;
        assert!(panic_of(device, device.replay(&graph)).starts_with("the count is 2101"));
    }
}

#[test]
fn the_simulator_reports_duplicates_in_a_scatter() -> Outcome {
    let device = Device::simulator();
    let (input, indices) = (device.upload(&[1_u8, 2])?, device.zeros::<i64>(2)?);
    let result = scatter(&device, &input, &indices, &mut device.zeros(1)?);
    match result.and_then(|()| device.synchronize()) {
        Err(Error::Violation(violation)) => assert_eq!(violation.kind, ViolationKind::Race),
        other => panic!("expected a race, not {other:?}"),
    }
    Ok(())
}
