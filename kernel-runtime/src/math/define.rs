//! Makes a public function and a portable body from each row of the table.

/// The sentence of a function's docs that states its error.
macro_rules! error_docs {
    ([exact]) => {
        "The result is the same with and without libdevice."
    };
    ([$libdevice:expr, $own:expr $(, or $absolute:literal)? $(, if $domain:expr)?]) => {
        concat!(
            "The error in ULPs is at most `", stringify!($libdevice), "` with libdevice and `",
            stringify!($own), "` without",
            $(", or else the absolute error is at most ", stringify!($absolute),)?
            $(", where `", stringify!($domain), "`",)?
            "."
        )
    };
}

/// The public functions, which give the portable bodies Rust's types.
macro_rules! public {
    (@ [$($meta:tt)*] $name:ident($x:ident: &[$float:ty]) -> $result:ty) => {
        $($meta)*
        ///
        /// # Panics
        ///
        /// If there are more than `i32::MAX` values.
        pub fn $name($x: &[$float]) -> $result {
            assert!($x.len() <= i32::MAX as usize, "a norm must have at most `i32::MAX` values");
            // SAFETY: each count is that of the values behind its pointer.
            unsafe {
                match $x.len() {
                    // libdevice reads the first value whatever the count.
                    0 => portable::$name(1, &0.0),
                    count => portable::$name(count as i32, $x.as_ptr()),
                }
            }
        }
    };
    (@ [$($meta:tt)*] $name:ident($x:ident: $float:ty) -> (*$first:ty, *$second:ty)) => {
        $($meta)*
        pub fn $name($x: $float) -> ($first, $second) {
            let (mut first, mut second) = (0.0, 0.0);
            // SAFETY: both pointers are to locals.
            unsafe { portable::$name($x, &mut first, &mut second) };
            (first, second)
        }
    };
    (@ [$($meta:tt)*] $name:ident($($x:ident: $float:ty),*) -> ($first:ty, *$second:ty)) => {
        $($meta)*
        pub fn $name($($x: $float),*) -> ($first, $second) {
            let mut second = 0 as $second;
            // SAFETY: the pointer is to a local.
            let first = unsafe { portable::$name($($x,)* &mut second) };
            (first, second)
        }
    };
    (@ [$($meta:tt)*] $name:ident($x:ident: $float:ident) -> bool) => {
        $($meta)*
        pub fn $name($x: $float) -> bool {
            portable::$name($x) != 0
        }
    };
    (@ [$($meta:tt)*] $name:ident($x:ident: f32) -> f16) => {
        $($meta)*
        pub fn $name($x: f32) -> half::f16 {
            half::f16::from_bits(portable::$name($x))
        }
    };
    (@ [$($meta:tt)*] $name:ident($x:ident: f16) -> f32) => {
        $($meta)*
        pub fn $name($x: half::f16) -> f32 {
            portable::$name($x.to_bits())
        }
    };
    (@ [$($meta:tt)*] $name:ident($($x:ident: $type:ty),*) -> $result:ty) => {
        $($meta)*
        pub fn $name($($x: $type),*) -> $result {
            portable::$name($($x),*)
        }
    };
    ($($(#[$doc:meta])* $name:ident $parameters:tt -> $result:tt $error:tt = $body:expr;)*) => {$(
        public! {
            @ [$(#[$doc])* #[doc = ""] #[doc = error_docs!($error)] #[inline]]
            $name $parameters -> $result
        }
    )*};
}

/// The portable bodies, whose signatures are libdevice's so that a call can go to either.
macro_rules! bodies {
    (@ $name:ident($x:ident: &[$float:ty]) -> $result:ty = $body:expr) => {
        /// # Safety
        ///
        /// `first` must point to `count` values.
        #[inline(never)]
        pub unsafe fn $name(count: i32, first: *const $float) -> $result {
            // SAFETY: the caller's promise.
            let $x = unsafe { std::slice::from_raw_parts(first, count as usize) };
            $body
        }
    };
    (@ $name:ident($x:ident: $float:ty) -> (*$first:ty, *$second:ty) = $body:expr) => {
        /// # Safety
        ///
        /// Both pointers must be valid for writes.
        #[inline(never)]
        pub unsafe fn $name($x: $float, first: *mut $first, second: *mut $second) {
            let result = $body;
            // SAFETY: the caller's promise.
            unsafe { (*first, *second) = result }
        }
    };
    (@ $name:ident($($x:ident: $float:ty),*) -> ($first:ty, *$second:ty) = $body:expr) => {
        /// # Safety
        ///
        /// `second` must be valid for writes.
        #[inline(never)]
        pub unsafe fn $name($($x: $float,)* second: *mut $second) -> $first {
            let result = $body;
            // SAFETY: the caller's promise.
            unsafe { *second = result.1 };
            result.0
        }
    };
    (@ $name:ident($x:ident: $float:ident) -> bool = $body:expr) => {
        bodies!(@ $name($x: $float) -> i32 = i32::from($body));
    };
    (@ $name:ident($x:ident: f32) -> f16 = $body:expr) => {
        bodies!(@ $name($x: f32) -> u16 = $body.to_bits());
    };
    (@ $name:ident($x:ident: f16) -> f32 = $body:expr) => {
        bodies!(@ $name(bits: u16) -> f32 = { let $x = f16::from_bits(bits); $body });
    };
    (@ $name:ident($($x:ident: $type:ty),*) -> $result:ty = $body:expr) => {
        #[inline(never)]
        pub fn $name($($x: $type),*) -> $result {
            $body
        }
    };
    ($($(#[$doc:meta])* $name:ident $parameters:tt -> $result:tt $error:tt = $body:expr;)*) => {$(
        bodies!(@ $name $parameters -> $result = $body);
    )*};
}
