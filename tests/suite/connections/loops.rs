//! Loops over SSH.

use super::node::Node;

/// The second round has nothing to change at first, so its later items are asked about early.
#[test]
#[ignore = "needs root"]
fn items_that_are_checked_early_still_see_the_changes_before_them() {
    let node = Node::start();
    let round = |lines: &str| {
        format!(
            "- {{ lineinfile: {{ path: /tmp/list, regexp: '^{{{{ item[0] }}}}', line: '{{{{ item }}}}', create: true }}, loop: [{lines}] }}\n"
        )
    };
    let many: Vec<_> = (0..40).map(|_| "b1").collect();
    let rounds = ["a1, b1, c1", "a1, b1, c2, c1, a2, b1", &many.join(",")];
    let said = node.run(&rounds.map(round).concat()).succeeded();
    assert_eq!(node.sh("cat /tmp/list"), "a2\nb1\nc1");
    let items = said.lines().filter(|line| line.contains("(item="));
    let changes: String =
        items.map(|line| if line.starts_with("changed") { 'x' } else { '.' }).collect();
    assert_eq!(changes, format!("xxx..xxx.{}", ".".repeat(40)));
    node.assert_clean();
}
