//! Loops in LLVM IR go through every phase, and their preconditions are tried at their edges.

use crate::pipeline::tests::{check, kernel, ptx};

/// For `%k` from `start` while below `end`, `body` runs and goes on in the block `%done`.
fn counted(start: &str, end: &str, body: &str) -> String {
    format!(
        "br label %test
        test:
        %runs = icmp ult i64 {start}, {end}
        br i1 %runs, label %loop, label %after
        loop:
        %k = phi i64 [{start}, %test], [%next, %done]
        {body}
        %next = add i64 %k, 1
        %again = icmp ult i64 %next, {end}
        br i1 %again, label %loop, label %after
        after:
        ret void"
    )
}

const STORE: &str = "%to = getelementptr inbounds i32, ptr %q, i64 %index\nstore i32 7, ptr %to";

#[test]
fn the_precondition_holds_exactly_when_no_check_fails() {
    let body = format!(
        "%row = mul i64 %k, %b\n%index = add i64 %row, 2\n{}\n{STORE}",
        check("%index", "done")
    );
    let variant = kernel("", &counted("0", "%a", &body)).instance.variants.remove(0);
    let precondition = variant.precondition.expect("it has a fast copy");
    let is_fast = |a: u64, b: u64, n: u64| {
        let argument = |offset: usize, _| [0, 0, a, b, n][offset / 8];
        precondition.evaluate(argument, [1; 3], [1; 3])[0] == 1
    };
    for (a, b) in (1..6).flat_map(|a| (0..6).map(move |b| (a, b))) {
        let last = (a - 1) * b + 2;
        assert!(is_fast(a, b, last + 1) && !is_fast(a, b, last), "{a} {b}");
    }
    // Each would pass in 32 bits, or if a product wrapped.
    assert!(!is_fast(2, 1 << 32, 9) && !is_fast(3, 1 << 63, 9) && !is_fast(2, u64::MAX, 9));
    assert!(!is_fast(3, 1 << 30, 1 << 40));
    let (fast, checked) = variant.ptx.split_once("_checked(").expect("each copy has an entry");
    assert!(!fast.contains(".cas.") && checked.contains(".cas."), "{}", variant.ptx);
}

#[test]
fn a_loop_between_loaded_limits_has_a_copy_with_no_checks() {
    let body = format!("%index = add i64 %k, 0\n{}\n{STORE}", check("%index", "done"));
    let limits = "%from = load i64, ptr %p\n%second = getelementptr i64, ptr %p, i64 1\n%end = load i64, ptr %second";
    let code = ptx("", &format!("{limits}\n{}", counted("%from", "%end", &body)));
    assert!(
        code.split("bra")
            .any(|block| block.matches("\tst.").count() >= 4 && !block.contains("exit")),
        "{code}"
    );
}

#[test]
fn a_loop_with_a_barrier_is_not_copied_for_some_threads() {
    let barrier = r#"call void asm sideeffect "barrier.sync 5;", "~{memory}"() convergent"#;
    let body = format!("%index = add i64 %k, 0\n{}\n{barrier}\n{STORE}", check("%index", "done"));
    let code = ptx("", &format!("%end = load i64, ptr %p\n{}", counted("0", "%end", &body)));
    assert!(
        code.split(".entry").all(|entry| entry.matches("barrier.sync 5").count() <= 1),
        "{code}"
    );
}

#[test]
fn a_check_that_the_data_may_skip_stays_out_of_the_precondition() {
    let body = format!(
        "%flag = load volatile i32, ptr %p
        %skips = icmp eq i32 %flag, 0
        br i1 %skips, label %done, label %read
        read:
        %index = add i64 %k, 1
        {}
        {STORE}
        br label %done
        done:",
        check("%index", "write")
    );
    let variant = kernel("", &counted("0", "%n", &body)).instance.variants.remove(0);
    let precondition = variant.precondition.expect("it has a fast copy");
    assert_eq!(precondition.evaluate(|_, _| 9, [1; 3], [1; 3])[0], 1);
    assert!(variant.ptx.split("_checked(").next().is_some_and(|fast| fast.contains(".cas.")));
}
