//! What an expression yields, and how it fails.

use serde_json::{Value, json};
use windlass_model::{Marked, Problem};
use windlass_sources::blocking::load;
use windlass_stack::LoadOptions;

use crate::folder::{Folder, clean, line_and_column, object, only, pairs, says};

const CONFIG: &str = "
vars: {count: 3, name: shop, zones: [a, b], sizes: {z: 1, m: 2, a: 3}, unset: null, text: '${{ \"${{ 1 }}\" }}'}
sources: [{path: app.yaml, expand: true}]
";

/// A stack whose one object has `spec`, written at line 4, column 7.
pub fn stack_with(spec: &str) -> Folder {
    Folder::with(&[
        ("windlass.yaml", CONFIG),
        ("app.yaml", &format!("{}spec: {spec}\n", object("a"))),
        ("motd.txt", "hello\r\n"),
    ])
}

fn whole(expression: &str) -> String {
    Value::from(format!("${{{{ {expression} }}}}")).to_string()
}

#[track_caller]
fn body(spec: &str) -> Marked {
    Marked::clone(&stack_with(spec).stack().documents[0].body)
}

#[track_caller]
fn value(expression: &str) -> Value {
    body(&whole(expression)).value["spec"].take()
}

#[track_caller]
pub fn fault(expression: &str) -> Problem {
    stack_with(&whole(expression)).problem()
}

#[test]
fn a_whole_value_keeps_its_type_and_an_embedded_one_makes_text() {
    assert_eq!(
        value("[vars.count + 1, vars.count > 2, 1.5, null, vars.zones]"),
        json!([4, true, 1.5, null, ["a", "b"]])
    );
    assert_eq!(body("${{ vars.name }}-${{ vars.count }}").value["spec"], "shop-3");
    says(&stack_with("in ${{ vars.zones }}").problem(), "yields a list");
}

#[test]
fn a_decimal_in_text_reads_as_cel_prints_it() {
    assert_eq!(body("'${{ 4.0 / 2.0 }}Gi ${{ 1.5 }}'").value["spec"], "2Gi 1.5");
}

#[test]
fn a_result_is_never_read_as_yaml_or_expanded_again() {
    assert_eq!(value("['a: [1]', 'yes', vars.text]"), json!(["a: [1]", "yes", "${{ 1 }}"]));
    assert_eq!(body("$${{ github.sha }} ${{ '}}' }}").value["spec"], "${{ github.sha }} }}");
}

#[test]
fn the_language_has_macros_and_standard_functions() {
    let cases = [
        ("vars.zones.map(z, {'zone': {'name': z}})", json!([{"zone": {"name": "a"}}, {"zone": {"name": "b"}}])),
        ("vars.sizes.filter(k, vars.sizes[k] > 1)", json!(["m", "a"])),
        (
            "[vars.zones.all(z, z < 'b'), vars.zones.exists(z, z == 'b'), vars.zones.exists_one(z, true)]",
            json!([false, true, false]),
        ),
        ("[[1], [2, 3]].map(a, a.map(b, b * 2) + [0])", json!([[2, 0], [4, 6, 0]])),
        ("has(vars.unset) ? vars.unset : 'default'", json!("default")),
        ("'a' in vars.zones && !('q' in vars.sizes) || vars.unset", json!(true)),
        ("vars.zones.join('+').upperAscii() + string(-size(vars.name))", json!("A+B-4")),
        (
            "[base64.encode('hi'), base64.encode(bytes('hi')), string(base64.decode('aGk='))]",
            json!(["aGk=", "aGk=", "hi"]),
        ),
        ("[int('7') / 2, math.greatest(1, vars.count), size(lists.range(2000).map(i, i))]", json!([3, 3, 2000])),
        ("[vars.name.matches('^s.+p$'), '%s:%d'.format([vars.name, 80])]", json!([true, "shop:80"])),
        ("env.CARGO_PKG_NAME", json!("windlass-stack")),
    ];
    for (expression, expected) in cases {
        assert_eq!(value(expression), expected, "{expression}");
    }
}

#[test]
fn each_mistake_names_its_cause() {
    let cases = [
        ("vars.cuont", "did you mean `count`?"),
        ("vars.unset", "the variable `unset` is not set"),
        ("env.WINDLASS_SURELY_UNSET", "`WINDLASS_SURELY_UNSET` is not set"),
        ("var.count", "did you mean `vars`?"),
        ("cluster.name", "give this source a `cluster`"),
        ("vars.zones[2]", "no item 2"),
        ("vars.name + vars.count", "`+` does not work on text and a number"),
        ("1 / 0", "division by zero"),
        ("secert('a')", "did you mean `secret`?"),
        ("secret('')", "empty"),
        ("ref('web')", "not an address"),
        ("1 +", "invalid expression"),
        ("'open", "never closed"),
    ];
    for (expression, words) in cases {
        says(&fault(expression), words);
    }
}

#[test]
fn every_error_points_at_its_own_expression() {
    let problems = stack_with("|\n  ${{ vars.count }} ${{ vars.a }}\n  and ${{ vars.b }}").load().problems;
    assert_eq!(problems.iter().map(line_and_column).collect::<Vec<_>>(), [(5, 21), (6, 7)]);
}

#[test]
fn whatever_is_made_from_a_secret_is_marked() {
    let derived = [
        "secret(vars.name) + '!'",
        "size(secret(vars.name))",
        "secret(vars.count) > 1 ? 'a' : 'b'",
        "secret(vars.zones).map(z, z)",
        "secret(vars.sizes).z",
        "vars.zones[secret(1)]",
        "{secret(vars.name): 1}",
        "[secret(vars.name)].join('')",
        "secret(true) && true",
    ];
    for expression in derived {
        assert_eq!(body(&whole(expression)).masked()["spec"], "(secret)", "{expression}");
    }
    assert_eq!(body("db://${{ secret(vars.name) }}@host").masked()["spec"], "(secret)");
    assert_eq!(body(&whole("['open'] + [secret('shut')]")).masked()["spec"], json!(["open", "(secret)"]));
}

#[test]
fn no_error_quotes_a_secret() {
    let failing = [
        "int(secret('hunter2'))",
        "vars[secret('hunter2')]",
        "file(secret('hunter2'))",
        "secret(hunter2)",
        "secret('x' hunter2)",
        "'a'.matches(secret('(hunter2'))",
        "secret({'hunter2': 1}).hunter",
        "secret({'hunter2': {}})[secret('hunter2')].a",
    ];
    for expression in failing {
        let problem = fault(expression);
        assert!(!format!("{problem:?}").contains("hunter2"), "{problem:?}");
    }
}

#[test]
fn a_file_is_read_as_it_is_and_only_from_inside_the_stack() {
    assert_eq!(value("file('motd.txt')"), "hello\r\n");
    let outside = Folder::with(&[("key", "private")]);
    let folder = stack_with(&whole("file('link')"));
    std::os::unix::fs::symlink(outside.path("key"), folder.path("link")).unwrap();
    for problem in [folder.problem(), fault("file('../key')"), fault(&format!("file({:?})", outside.path("key")))] {
        says(&problem, "outside the stack's folder");
    }
}

#[test]
fn manifests_are_left_alone_without_expand() {
    let workflow = object("a") + "data: {ci: '${{ github.sha }}'}";
    assert_eq!(
        Folder::with(&[("a.yaml", &workflow)]).stack().documents[0].body.value["data"]["ci"],
        "${{ github.sha }}"
    );
    says(&Folder::with(&[("a.yaml", &workflow.replace("github", "vars"))]).problem(), "`expand: true`");
}

#[test]
fn a_flag_beats_a_variable_file_and_takes_the_type_of_its_default() {
    let folder = stack_with(&whole("[vars.count, vars.name, vars.zones, vars.a, vars.b, vars.c, vars.d]"));
    folder.write("prod.yaml", "count: 8\nd: from-file");
    let vars = pairs(&[("count", "5"), ("name", "007"), ("zones", "[c]"), ("a", "12"), ("b", "1.10"), ("c", "no")]);
    let options = LoadOptions { vars, var_files: vec![folder.path("prod.yaml")], ..folder.options() };
    assert_eq!(
        clean(load(&options)).documents[0].body.value["spec"],
        json!([5, "007", ["c"], 12, "1.10", "no", "from-file"])
    );

    let folder = stack_with("1");
    let with = |name, text| only(load(&LoadOptions { vars: pairs(&[(name, text)]), ..folder.options() }).problems);
    says(&with("count", "many"), "must be a number");
    says(&with("cont", "1"), "did you mean `count`?");
}
