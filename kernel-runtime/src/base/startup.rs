//! Runs code before `main`, so that each crate can register what it embeds.
//!
//! The section is chosen here and not in the expansion, because a `cfg` there would be checked
//! against the user's crate and could warn.

#[cfg(target_vendor = "apple")]
#[doc(hidden)]
#[macro_export]
macro_rules! __startup_section {
    () => {
        "__DATA,__mod_init_func,mod_init_funcs"
    };
}

#[cfg(windows)]
#[doc(hidden)]
#[macro_export]
macro_rules! __startup_section {
    () => {
        ".CRT$XCU"
    };
}

#[cfg(not(any(target_vendor = "apple", windows)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __startup_section {
    () => {
        ".init_array"
    };
}

/// Evaluates an expression when the program or library is loaded.
#[doc(hidden)]
#[macro_export]
macro_rules! __at_startup {
    ($action:expr) => {
        const _: () = {
            extern "C" fn __run() {
                $action
            }
            #[used]
            #[unsafe(link_section = $crate::__startup_section!())]
            static __RUN: extern "C" fn() = __run;
        };
    };
}
