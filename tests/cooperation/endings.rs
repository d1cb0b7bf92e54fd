//! Kernels that end though they look stuck, and ones whose panic can't unwind.

use crate::simulator::violation;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator, ViolationKind};
use kernel_tests::{Outcome, on_both};

/// Each form polls one word that never changes, until it has counted to `steps`.
#[kernel]
fn count_while_polling(form: u32, steps: u32, counts: &mut Exclusive<u32>) {
    let (one, count) = (shared![u32], counts.get_mut().unwrap());
    if thread::rank() == 0 {
        one.set(1);
    }
    block::sync();
    let mut own = 0;
    match form {
        0 => (0..steps * 50).for_each(|_| own += one.get()),
        1 => thread::spin_until(|| {
            own += 1;
            one.atomic_load() == 0 || own == steps
        }),
        2 => {
            while *count < steps * 50 {
                *count += one.get();
            }
        }
        _ => {
            while !block::sync_or(own == steps) {
                own += u32::from(thread::rank() == 1) * one.atomic_load();
            }
        }
    }
    *count += own;
}

#[test]
fn a_loop_that_counts_is_no_deadlock() -> Outcome {
    for (checks, seed, threads, steps) in
        [(true, 0, 2, 25_000), (false, 3, 2, 25_000), (true, 5, 64, 400)]
    {
        let device = Simulator::new().checks(checks).seed(seed).build()?;
        for (form, wanted) in [(0, steps * 50), (1, steps), (2, steps * 50), (3, steps)] {
            let mut counts = device.zeros(threads)?;
            device.launch(threads, count_while_polling(form, steps, &mut counts))?;
            assert_eq!(counts.to_vec()?[1], wanted, "form {form}");
        }
    }
    Ok(())
}

/// Each form waits for a flag that nothing sets.
#[kernel]
fn wait_in_vain(form: u32, flags: &[Slot<u32>]) {
    let flag = &flags[0];
    match form {
        0 => while flag.get() == 0 {},
        1 => while flags.iter().all(|flag| flag.atomic_load() == 0) {},
        2 => while !block::sync_or(flag.get() != 0) {},
        3 => thread::spin_until(|| warp::any(flag.atomic_load() != 0)),
        4 => {
            while flag.atomic(atomic::Ordering::AcqRel, Scope::Device).swap(0) == 0 {
                warp::sync();
            }
        }
        _ => {
            let mut pause = 1;
            while flag.atomic_load() == 0 {
                thread::nanosleep(pause);
                pause = (2 * pause).min(256);
            }
        }
    }
}

#[test]
fn every_form_of_endless_wait_is_a_deadlock() -> Outcome {
    for (checks, seed) in [(true, 0), (true, 1), (false, 0), (false, 2)] {
        let device = Simulator::new().checks(checks).seed(seed).workers(2).build()?;
        for form in 0..6 {
            device.launch(Grid::new(3, 32), wait_in_vain(form, &mut device.zeros(100)?))?;
            assert_eq!(violation(&device).kind, ViolationKind::Deadlock, "form {form}");
        }
    }
    Ok(())
}

struct Flush<'a>(&'a [Slot<u32>], usize);

impl Drop for Flush<'_> {
    fn drop(&mut self) {
        self.0[self.1].set(1);
    }
}

extern "C" fn element(x: &&[Slot<u32>], at: usize) -> u32 {
    block::sync();
    x[at].get()
}

#[kernel]
fn fail_without_unwinding(in_drop: bool, x: &[Slot<u32>]) {
    let at = thread::global_index();
    if in_drop {
        let _flush = Flush(x, at);
        block::sync();
        x[at].set(0);
    } else {
        let value = element(&x, at);
        x[at].set(value);
    }
}

on_both! {
    fn a_panic_that_would_abort_is_an_error(device) {
        for in_drop in [true, false, true] {
            device.launch(6, fail_without_unwinding(in_drop, &mut device.zeros(4)?))?;
            let Err(Error::Panic(panic)) = device.synchronize() else { panic!("it went on") };
            let line = include_str!("endings.rs").lines().nth(panic.line as usize - 1).unwrap();
            assert_eq!(line.trim(), if in_drop { "x[at].set(0);" } else { "x[at].get()" });
            assert!(panic.thread.x >= 4 && panic.out_of_bounds.is_some(), "{panic}");
        }
        let mut x = device.zeros(4)?;
        device.launch(4, fail_without_unwinding(true, &mut x))?;
        assert_eq!(x.to_vec()?, [1; 4]);
    }
}
