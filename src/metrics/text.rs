//! Makes users' text safe to show.

/// At most `longest` characters of `text`, with those escaped that a terminal would act on.
pub(crate) fn tame(text: &str, longest: usize) -> String {
    let (mut tamed, mut chars) = (String::new(), text.chars());
    for char in chars.by_ref().take(longest) {
        match char {
            '\'' | '"' | '\\' => tamed.push(char),
            _ => tamed.extend(char.escape_debug()),
        }
    }
    tamed + if chars.next().is_some() { "..." } else { "" }
}
