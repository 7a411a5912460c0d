//! The bot's environment variables.

/// A variable that is set and not blank. A workflow sets an input that it was not given to the empty string.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
