//! Reads the version that a program prints.

/// The first two numbers in text such as `git version 2.39.5`, `tmux 3.3a` or `tmux next-3.5`. A
/// build from source may have none.
pub fn major_and_minor(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok());
    numbers.next().zip(numbers.next())
}

#[cfg(test)]
mod tests {
    use super::major_and_minor;

    #[test]
    fn a_version_is_parsed_as_numbers() {
        assert_eq!(major_and_minor("tmux 3.1c"), Some((3, 1)));
        assert_eq!(major_and_minor("tmux next-3.10"), Some((3, 10)));
        assert_eq!(major_and_minor("tmux master"), None);
    }
}
