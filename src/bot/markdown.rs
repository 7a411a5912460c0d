//! Quotes text from the source, so that GitHub shows it as text.

/// GitHub's limit is 65,536 characters; the rest is for the closing lines.
pub const MAX_BODY_BYTES: usize = 64_000;
const MAX_SPAN_CHARACTERS: usize = 1_500;

/// Markdown and mentions mean nothing in a code span, and nothing in the text can end this one.
pub fn code_span(text: &str) -> String {
    let mut kept: String =
        text.chars().take(MAX_SPAN_CHARACTERS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    kept.extend(text.chars().nth(MAX_SPAN_CHARACTERS).map(|_| '…'));
    let fence = "`".repeat(1 + most_backticks(&kept));
    let pad = if kept.contains('`') || kept.is_empty() { " " } else { "" };
    format!("{fence}{pad}{kept}{pad}{fence}")
}

/// `lines` is empty or ends with a line break.
pub fn code_block(language: &str, lines: &str) -> String {
    let fence = "`".repeat(3.max(1 + most_backticks(lines)));
    format!("{fence}{language}\n{lines}{fence}\n")
}

fn most_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_span() {
        assert_eq!(code_span("a `` @all\n# b"), "``` a `` @all # b ```");
    }
}
