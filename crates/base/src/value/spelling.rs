//! Suggestions for misspelt names.

/// The known name nearest to `given`, if about a third of its letters or fewer differ.
pub fn closest_name<S: AsRef<str>>(
    given: &str,
    known: impl IntoIterator<Item = S>,
) -> Option<String> {
    closest_within((given.chars().count() / 3).max(1), given, known)
}

/// The known name nearest to `given`, if at most `allowed` letters are added, lost, changed or swapped.
pub fn closest_within<S: AsRef<str>>(
    allowed: usize,
    given: &str,
    known: impl IntoIterator<Item = S>,
) -> Option<String> {
    let length = given.chars().count();
    known
        .into_iter()
        // The distance is costly, and never less than the difference in length.
        .filter(|name| name.as_ref().chars().count().abs_diff(length) <= allowed)
        .map(|name| (strsim::damerau_levenshtein(given, name.as_ref()), name))
        .filter(|(distance, _)| (1..=allowed).contains(distance))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name.as_ref().to_owned())
}
