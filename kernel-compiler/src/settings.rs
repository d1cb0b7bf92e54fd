//! The environment variables of a build.

use crate::error::{Error, Result};

/// Those that change its result.
pub const SETTINGS: [&str; 9] = [
    "KERNEL_ARCH",
    "KERNEL_DUMP",
    "KERNEL_LIBDEVICE",
    "KERNEL_LLVM",
    "KERNEL_CUBIN",
    "KERNEL_NVRTC",
    "KERNEL_EXPORT",
    "CUDA_HOME",
    "CUDA_PATH",
];

/// A variable's value without the spaces around it, unless that leaves nothing.
pub fn setting(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// What `KERNEL_ARCH` asks for.
#[derive(Debug, PartialEq)]
pub enum Archs {
    All,
    SimulatorOnly,
    Gpus(Vec<u32>),
}

impl Archs {
    pub fn requested() -> Result<Self> {
        Self::parse(&setting("KERNEL_ARCH").unwrap_or_default())
    }

    fn parse(list: &str) -> Result<Self> {
        let is = |word: &str, names: &[&str]| names.contains(&&*word.to_lowercase());
        // The simulator always runs, so beside a GPU its name adds nothing.
        let (simulator, gpus): (Vec<_>, Vec<_>) =
            words(list).partition(|word| is(word, &["sim", "simulator"]));
        Ok(match gpus[..] {
            [] if simulator.is_empty() => Self::All,
            [] => Self::SimulatorOnly,
            [word] if is(word, &["all"]) => Self::All,
            _ => Self::Gpus(parse_archs("KERNEL_ARCH", &gpus.join(","))?),
        })
    }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';']).flat_map(str::split_whitespace)
}

/// Reads the `list` of GPUs in the variable `name`. sm_90a names the same GPU as sm_90.
pub fn parse_archs(name: &str, list: &str) -> Result<Vec<u32>> {
    let parse = |word: &str| {
        let number = kernel_image::Arch::parse(word).map(|arch| arch.number);
        number.filter(|arch| (kernel_image::BASE_ARCH..200).contains(arch)).ok_or_else(|| {
            Error::user(format!(
                "{name} has `{word}`; list architectures from sm_75 on, as in `sm_80,sm_90`"
            ))
        })
    };
    let mut archs = words(list).map(parse).collect::<Result<Vec<u32>, _>>()?;
    archs.sort_unstable();
    archs.dedup();
    Ok(archs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn architectures_are_read_as_people_type_them() {
        assert_eq!(parse_archs("X", "SM_90a, 8.0;sm86 compute_90,\r\n"), Ok(vec![80, 86, 90]));
        let error = parse_archs("X", "sm_90,hopper").unwrap_err();
        assert!(matches!(error, Error::User(message) if message.contains("X has `hopper`")));
        assert!(parse_archs("X", "sm_70").is_err() && parse_archs("X", "900").is_err());
        assert_eq!(Archs::parse(" Sim "), Ok(Archs::SimulatorOnly));
        assert_eq!(Archs::parse("sim,9.0"), Ok(Archs::Gpus(vec![90])));
        assert_eq!(Archs::parse(","), Ok(Archs::All));
    }
}
