//! Operations on `str` and `char`.

fn digest(characters: impl Iterator<Item = char>) -> u64 {
    characters.fold(1, |hash, c| (hash ^ u64::from(c)).wrapping_mul(0x100_0000_01b3))
}

fn of(text: &str) -> u64 {
    digest(text.chars())
}

const NAMES: [&str; 4] = ["zero", "un", "zwei", "三"];

suite! {
    ascii_classes(c: char) = [c.is_ascii(), c.is_ascii_digit(), c.is_ascii_hexdigit(), c.is_ascii_punctuation()];
    unicode_classes(c: char) = [c.is_alphabetic(), c.is_numeric(), c.is_whitespace(), c.is_uppercase(), c.is_control()];
    ascii_case(c: char) = (c.to_ascii_uppercase(), c.to_ascii_lowercase());
    unicode_case(c: char) = (digest(c.to_uppercase()), digest(c.to_lowercase()));
    digits(c: char, n: u8) = (c.to_digit(u32::from(n % 35) + 2), char::from_digit(n.into(), 36));
    utf8(c: char) = {
        let mut bytes = [0; 4];
        (c.encode_utf8(&mut bytes).len(), bytes)
    };
    utf16(text: &str) = digest(char::decode_utf16(text.encode_utf16().skip(1)).map(|c| c.unwrap_or('?')));
    char_range(a: char, b: char) = ((a..=b).nth(3), (a..b).size_hint().0, a.cmp(&b));
    char_patterns(c: char) = match c {
        'a'..='f' | 'A'..='F' => 1,
        '0'..='9' => 2,
        ' ' | '\n' | '\t' => 3,
        '\u{80}'..='\u{7ff}' => 4,
        _ => c.len_utf8() + 10,
    };
    count(text: &str) = (text.chars().count(), text.is_ascii());
    reversed(text: &str) = digest(text.chars().rev());
    indices(text: &str) = text.char_indices().rfind(|(_, c)| c.is_alphabetic());
    boundaries(text: &str, n: u8) = {
        let at = usize::from(n % 26);
        (text.is_char_boundary(at), text.get(at..).map(of), text.floor_char_boundary(at))
    };
    validate(bytes: &[u8]) = str::from_utf8(bytes).err().map(|error| (error.valid_up_to(), error.error_len()));
    order(a: &str, b: &str) = (a == b, a.cmp(b), a.eq_ignore_ascii_case(b));
    find_char(text: &str, c: char) = (text.find(c), text.rfind(c), text.find(['.', 'e']));
    find_text(text: &str) = (text.find("10"), text.rfind("77"), text.matches("0").count());
    contains(text: &str, other: &str) = (text.contains("19"), text.contains(other.get(..2).unwrap_or(other)));
    affixes(text: &str) = (text.starts_with("1"), text.ends_with(char::is_numeric), text.strip_prefix('-').map(of));
    trim(text: &str) = [text.trim(), text.trim_ascii_end(), text.trim_start_matches('0')].map(of);
    split(text: &str) = text.split(',').map(of).fold(0, u64::wrapping_add);
    split_once(text: &str) = text.rsplit_once('.').map(|(before, after)| (of(before), of(after)));
    words_and_lines(text: &str) = (text.split_whitespace().count(), text.lines().map(str::len).max());
    parse_radix(text: &str) = (u32::from_str_radix(text, 16).ok(), i64::from_str_radix(text, 36).ok());
    parse_fields(text: &str) = text.split(['+', ',']).map(str::parse::<i16>).map(|n| n.map(i32::from)).sum::<Result<i32, _>>().ok();
    parse_float(text: &str) = (text.parse::<f32>().ok(), text.parse::<f64>().ok());
    string_patterns(text: &str) = match text {
        "" => 0,
        "0" | "1" => 1,
        "77" => 2,
        _ => 3,
    };
    table_of_strings(n: u8) = of(NAMES[usize::from(n % 4)]);
    escapes(c: char) = digest(c.escape_default());
}
