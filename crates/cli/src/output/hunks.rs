//! The hunks of a unified diff.

use std::collections::HashSet;

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffableStr, TextDiff, capture_diff_slices, group_diff_ops};

/// Comparing takes time with the square of the lines that differ. Where more than this are on one
/// side alone, they are set aside first.
const MANY_LINES: usize = 200;

pub fn between(before: &str, after: &str, context: usize) -> String {
    let (old, new) = (before.tokenize_lines(), after.tokenize_lines());
    let (old_places, new_places) = (also_in(&old, &new), also_in(&new, &old));
    if old.len() + new.len() - old_places.len() - new_places.len() <= MANY_LINES {
        return TextDiff::from_lines(before, after)
            .unified_diff()
            .context_radius(context)
            .to_string();
    }
    let old_kept = Vec::from_iter(old_places.iter().map(|&place| old[place]));
    let new_kept = Vec::from_iter(new_places.iter().map(|&place| new[place]));
    let equal = capture_diff_slices(Algorithm::Myers, &old_kept, &new_kept).into_iter();
    let equal = equal
        .filter(|it| matches!(it, DiffOp::Equal { .. }))
        .flat_map(|it| it.old_range().zip(it.new_range()));
    let equal = equal.map(|(old, new)| (old_places[old], new_places[new]));
    let mut text = String::new();
    for hunk in group_diff_ops(operations(equal, old.len(), new.len()), context) {
        text += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            text += &format!("{}{}", change.tag(), change.value());
            if change.missing_newline() {
                text += "\n\\ No newline at end of file\n";
            }
        }
    }
    text
}

/// The places of the lines that the other side has too.
fn also_in(lines: &[&str], other: &[&str]) -> Vec<usize> {
    let other: HashSet<_> = other.iter().collect();
    (0..lines.len()).filter(|&place| other.contains(&lines[place])).collect()
}

/// From the places of the lines that stay, and the length of each side.
fn operations(
    equal: impl Iterator<Item = (usize, usize)>,
    old_end: usize,
    new_end: usize,
) -> Vec<DiffOp> {
    let (mut all, mut old_index, mut new_index) = (Vec::new(), 0, 0);
    for (old, new) in equal.chain([(old_end, new_end)]) {
        let (old_len, new_len) = (old - old_index, new - new_index);
        if old_len + new_len > 0 {
            all.push(DiffOp::Replace { old_index, old_len, new_index, new_len });
        }
        match all.last_mut() {
            _ if old == old_end => {}
            Some(DiffOp::Equal { len, .. }) => *len += 1,
            _ => all.push(DiffOp::Equal { old_index: old, new_index: new, len: 1 }),
        }
        (old_index, new_index) = (old + 1, new + 1);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn setting_lines_aside_gives_the_same_hunks() {
        let file = |word: &str, every: usize, end: &str| {
            let line =
                |number| format!("{number} {}\n", if number % every == 1 { word } else { "same" });
            (0..1200).map(line).collect::<String>() + end
        };
        let pairs = [
            (file("old", 2, ""), file("new", 2, "last")),
            (file("old", 10, "last"), file("new", 10, "last")),
            (file("old", 10, "gone\n"), file("new\nmore", 10, "")),
            (String::new(), file("new", 2, "")),
            (file("old", 2, ""), String::new()),
        ];
        for (before, after) in pairs {
            let plain =
                TextDiff::from_lines(&before, &after).unified_diff().context_radius(3).to_string();
            assert_eq!(between(&before, &after, 3), plain);
        }
    }
}
