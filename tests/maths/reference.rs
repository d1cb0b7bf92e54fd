//! The portable bodies, in kernels, against correctly rounded results, which `reference.py` tabulates.

use crate::libdevice;
use kernel_tests::compare::{Input, Output, Tolerance, assert_none};
use std::collections::BTreeMap;

fn words(text: &str) -> impl Iterator<Item = u64> {
    text.split_whitespace().map(|word| u64::from_str_radix(word, 16).expect("hexadecimal"))
}

fn parse(line: &str) -> Option<(&str, Input, Output)> {
    let (name, rest) = line.split_once(' ')?;
    let (arguments, results) = rest.split_once(" : ")?;
    let mut input = Input::default();
    input.iter_mut().zip(words(arguments)).for_each(|(place, word)| *place = word);
    let single = |word: u64| f32::from_bits(word as u32);
    let expected = match (&words(results).collect::<Vec<_>>()[..], results.len()) {
        (&[x], 8) => Output::of(single(x)),
        (&[x, y], 17) => Output::of((single(x), single(y))),
        (&[x], 16) => Output::of(f64::from_bits(x)),
        (&[x, y], 33) => Output::of((f64::from_bits(x), f64::from_bits(y))),
        _ => return None,
    };
    Some((name, input, expected))
}

kernel_tests::on_both! {
    fn bodies_are_within_their_stated_error(device) {
        let mut table = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for line in include_str!("reference.txt").lines() {
            let (name, input, expected) = parse(line).expect(line);
            table.entry(name).or_default().extend([(input, expected)]);
        }
        let mut offences = Vec::new();
        for (case, launch) in libdevice::all_portable() {
            let Some((inputs, expected)) = table.get(case.name.trim_start_matches("fast_")) else { continue };
            let outputs = launch(device, case.index, inputs)?;
            let results = (0..inputs.len()).map(|n| (inputs[n], outputs[n], expected[n]));
            let own = |input: &Input| Some(Tolerance { libdevice: 0.0, ..(case.tolerance)(input)? });
            offences.extend(case.offence(results, own));
        }
        assert_none(offences);
        let unknown = table.keys().filter(|&&name| libdevice::all().all(|case| case.name != name));
        assert_none(unknown.map(|name| format!("{name} is not a function")));
    }
}
