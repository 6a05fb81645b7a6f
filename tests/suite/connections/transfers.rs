use super::node::Node;

#[test]
#[ignore = "needs root"]
fn a_tree_of_small_empty_and_large_files_arrives_whole() {
    let node = Node::start();
    let mut random = fastrand::Rng::with_seed(3);
    for number in 0..300 {
        let size = if number == 150 {
            17 << 20
        } else {
            random.choice([0, 1, 200, 131_072, 300_000]).unwrap()
        };
        let mut content = vec![0; size];
        random.fill(&mut content);
        node.site.write(&format!("tree/{}/{number:03}", number / 100), content);
    }
    let copy = "- copy: { src: tree/, dest: /tmp/tree }\n";
    for tasks in [copy.to_owned(), format!("{copy}  timeout: 300")] {
        node.run(&tasks).succeeded();
        node.sh("diff -r tree /tmp/tree; rm /tmp/tree/*/*[147]; echo other >/tmp/tree/2/200");
    }
}
