//! The names of a kernel's buffers.

use std::fmt;

/// The buffers within a parameter, or within all of a kernel's. They are numbered depth first, and
/// an absent `Option` keeps its numbers.
#[derive(Debug)]
pub enum Buffers {
    /// A reference.
    One,
    /// A struct, a tuple or a list of parameters. Plain data has no fields.
    Fields {
        /// Each with its name.
        fields: &'static [(&'static str, Buffers)],
    },
    /// An array.
    Array {
        /// Those of one element.
        each: &'static Buffers,
        /// The array's length.
        len: usize,
    },
}

impl Buffers {
    /// Those of plain data.
    pub const NONE: Self = Self::Fields { fields: &[] };

    /// How many there are.
    pub const fn count(&self) -> usize {
        match self {
            Self::One => 1,
            Self::Array { each, len } => each.count() * *len,
            Self::Fields { fields } => match fields.split_first() {
                Some(((_, first), fields)) => first.count() + Self::Fields { fields }.count(),
                None => 0,
            },
        }
    }
}

/// One buffer of a kernel. It displays as the kernel's code would name it, such as `cells.starts`.
#[derive(Clone, Copy, Debug)]
pub struct BufferName {
    /// The kernel's parameters.
    pub of: &'static Buffers,
    /// The buffer's number.
    pub position: usize,
}

impl fmt::Display for BufferName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut within, mut position, mut dot) = (self.of, self.position, "");
        loop {
            match *within {
                Buffers::One => return Ok(()),
                Buffers::Array { each, .. } => {
                    write!(f, "[{}]", position / each.count())?;
                    (within, position) = (each, position % each.count());
                }
                Buffers::Fields { fields } => {
                    let holds = |(_, field): &&(_, Buffers)| {
                        position.checked_sub(field.count()).map(|rest| position = rest).is_none()
                    };
                    let (name, field) = fields.iter().find(holds).ok_or(fmt::Error)?;
                    write!(f, "{dot}{name}")?;
                    (within, dot) = (field, ".");
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_position_has_its_path() {
        const PAIR: Buffers =
            Buffers::Fields { fields: &[("0", Buffers::One), ("1", Buffers::One)] };
        const ALL: Buffers = Buffers::Fields {
            fields: &[
                ("size", Buffers::NONE),
                ("pairs", Buffers::Array { each: &PAIR, len: 2 }),
                ("out", Buffers::One),
            ],
        };
        let names = (0..ALL.count()).map(|position| BufferName { of: &ALL, position }.to_string());
        assert!(names.eq(["pairs[0].0", "pairs[0].1", "pairs[1].0", "pairs[1].1", "out"]));
    }
}
