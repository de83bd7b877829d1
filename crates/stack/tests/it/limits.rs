//! Input past a limit is refused, and input within it is read.

use windlass_sources::read_file;
use windlass_stack::read_text;

use crate::expressions::fault;
use crate::folder::{Folder, line_and_column, names, object, says};

#[test]
fn nesting_is_bounded_in_every_style() {
    let flow = |depth: usize| format!("a: {}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert!(read_text("t", &flow(100)).is_ok());
    let through_alias = format!("b: &b {0}{1}\nc: {0}*b{1}", "[".repeat(60), "]".repeat(60));
    for text in [flow(101), flow(50_000), "- ".repeat(50_000), "[".repeat(50_000) + &"]".repeat(50_000), through_alias]
    {
        says(&read_text("t", &text).unwrap_err(), "limit of 100 levels");
    }
}

#[test]
fn aliases_cannot_multiply_values_or_text() {
    let levels = (1..30).map(|level| format!("k{level}: &k{level} [*k{0}, *k{0}, *k{0}]\n", level - 1));
    let values = "k0: &k0 x\n".to_owned() + &levels.collect::<String>();
    let text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
    for text in [values, text] {
        says(&read_text("t", &text).unwrap_err(), "aliases expand past the limit");
    }
}

#[test]
fn a_huge_file_is_refused() {
    let folder = Folder::with(&[]);
    std::fs::File::create(folder.path("big")).unwrap().set_len(1 << 30).unwrap();
    says(&read_file(&folder.path("big"), &mut Vec::new()).unwrap_err(), "limit of 32 MiB");
    says(&read_text("t", &"---\n".repeat(200_000)).unwrap_err(), "limit of 100000 documents");
}

#[test]
fn expressions_are_bounded_in_length_depth_and_work() {
    says(&fault(&format!("'{}'", "x".repeat(5000))), "limit of 4096 bytes");
    let deep = [
        format!("{}1{}", "(".repeat(500), ")".repeat(500)),
        format!("1{}", "+1".repeat(2000)),
        format!("vars{}", ".a".repeat(2000)),
        format!("{}1", "true?1:".repeat(500)),
    ];
    for expression in deep {
        says(&fault(&expression), "limit of 48 levels");
    }
    let costly = [
        "lists.range(999).map(a, lists.range(999).map(b, a))".to_owned(),
        format!("'aaaaaaaa'{}", ".replace('a', 'aaaaaaaaaaaaaaaa')".repeat(12)),
        format!("['aaaaaaaa']{}", ".map(a, a + a + a + a)".repeat(16)),
        "lists.range(9000000000)".to_owned(),
        "lists.range(999).map(a, 'a'.matches('(a{90}){90}'))".to_owned(),
    ];
    for expression in costly {
        says(&fault(&expression), "more work than the limit");
    }
}

#[test]
fn files_that_each_pass_are_refused_together_and_once() {
    let folder = Folder::with(&[]);
    let aliases = format!("a: &a [{}]\nb: [{}]\n", "1,".repeat(1000), "*a,".repeat(200));
    folder.write("0.yaml", object("0") + &aliases);
    assert_eq!(folder.stack().documents.len(), 1);
    (1..300).for_each(|number| folder.write(&format!("{number}.yaml"), object("more") + &aliases));
    says(&folder.problem(), "files hold more than the limit of 4000000 keys and values");
}

#[test]
fn a_copy_for_each_cluster_counts_unless_it_is_equal() {
    let clusters: String = (0..100).map(|number| format!("  site-{number}: {{context: site}}\n")).collect();
    let config = format!("clusters:\n{clusters}sources: [{{path: big.yaml, cluster: '*', expand: true}}]");
    let big = object("big") + &format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), "*a,".repeat(100));
    let folder = Folder::with(&[("windlass.yaml", &config), ("big.yaml", &big)]);
    assert_eq!(folder.stack().documents.len(), 100);
    folder.write("big.yaml", big + "c: ${{ cluster.name }}\n");
    says(&folder.problem(), "limit of 512 MiB");
}

#[test]
fn a_folder_is_read_once_however_many_links_lead_to_it() {
    let folder = Folder::with(&[("windlass.yaml", "sources: [{path: '0'}]"), ("25/a.yaml", &object("a"))]);
    for level in 0..25 {
        std::fs::create_dir(folder.path(&level.to_string())).unwrap();
        for link in ["a", "b", "c"] {
            std::os::unix::fs::symlink(format!("../{}", level + 1), folder.path(&format!("{level}/{link}"))).unwrap();
        }
    }
    assert_eq!(names(&folder.stack()), ["a"]);
}

#[test]
fn a_mistake_among_many_variables_is_placed() {
    let variables: String = (0..5000).map(|number| format!("  v{number}: {number}\n")).collect();
    let config = format!("vars:\n{variables}  last: ${{{{ nothing }}}}\n");
    assert_eq!(line_and_column(&Folder::with(&[("windlass.yaml", &config)]).problem()), (5002, 9));
}
