//! Waiting in the operator's sight: the terminal's live lines say what stands in the way.

use crate::module::{Node, Result};
use crate::program;
use crate::protocol::Stream;

/// The live lines have room for no more.
const OBSTACLES_SHOWN: usize = 4;
const WIDEST_OBSTACLE: usize = 200;

pub trait Watched {
    /// Replaces what was shown before.
    fn show_obstacles(&self, obstacles: &[String]);

    /// As [`program::wait_until`], and shows the problems meanwhile.
    fn wait_until(
        &self,
        what: &str,
        seconds: u64,
        mut problems: impl FnMut() -> Result<Vec<String>>,
    ) -> Result<()> {
        let mut shown = Vec::new();
        program::wait_until(what, seconds, || {
            let found = problems().unwrap_or_else(|failure| vec![failure.message]);
            if found != shown {
                self.show_obstacles(&found);
                shown.clone_from(&found);
            }
            Ok(found)
        })
    }
}

impl Watched for Node<'_> {
    fn show_obstacles(&self, obstacles: &[String]) {
        self.channel().output(Stream::Stdout, page(obstacles).as_bytes());
    }
}

/// It starts with a form feed, which clears the live lines.
fn page(obstacles: &[String]) -> String {
    let mut page = String::from("\x0c");
    for obstacle in obstacles.iter().take(OBSTACLES_SHOWN) {
        let line = obstacle.lines().next().unwrap_or_default();
        page += &format!("waiting: {}\n", &line[..line.floor_char_boundary(WIDEST_OBSTACLE)]);
    }
    if obstacles.len() > OBSTACLES_SHOWN {
        page += &format!("and {} more\n", obstacles.len() - OBSTACLES_SHOWN);
    }
    page
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    impl Watched for RefCell<Vec<String>> {
        fn show_obstacles(&self, obstacles: &[String]) {
            self.borrow_mut().push(page(obstacles));
        }
    }

    #[test]
    fn obstacles_are_shown_when_they_change_and_cleared_at_the_end() {
        let mut looks = ["a b c d e f", "a b c d e f", "f", ""].into_iter();
        let pages = RefCell::new(Vec::new());
        let look = || Ok(looks.next().unwrap().split_whitespace().map(String::from).collect());
        pages.wait_until("nothing", 60, look).unwrap();
        let first = "\x0cwaiting: a\nwaiting: b\nwaiting: c\nwaiting: d\nand 2 more\n";
        assert_eq!(pages.into_inner(), [first, "\x0cwaiting: f\n", "\x0c"]);
    }
}
