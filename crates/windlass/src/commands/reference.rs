//! Keeps the manual in step with the command table, and its links whole.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::{Arg, CommandFactory, Parser};

use super::Cli;

const REWRITE: &str = "WINDLASS_REWRITE_DOCS";

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

fn row(argument: &Arg) -> String {
    let value =
        argument.get_value_names().map_or(argument.get_id().as_str().to_uppercase(), |names| names[0].to_string());
    let flags: Vec<_> = argument
        .get_short()
        .map(|short| format!("-{short}"))
        .into_iter()
        .chain(argument.get_long().map(|long| format!("--{long}")))
        .collect();
    let name = match (flags.join(", "), argument.get_action().takes_values()) {
        (flags, _) if flags.is_empty() => value,
        (flags, true) if argument.is_require_equals_set() => format!("{flags}[={value},…]"),
        (flags, true) => format!("{flags} {value}"),
        (flags, false) => flags,
    };
    let default = argument.get_default_values().first().map(|value| format!(" [default: {}]", value.display()));
    let help = argument.get_help().map(ToString::to_string).unwrap_or_default() + &default.unwrap_or_default();
    format!("| `{name}` | {} |\n", help.replace('|', "\\|"))
}

fn section(page: &mut String, title: &str, command: &clap::Command) {
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    writeln!(page, "\n## {title}\n\n{about}.").unwrap();
    let rows: String = command.get_arguments().filter(|argument| !argument.is_hide_set()).map(row).collect();
    if !rows.is_empty() {
        write!(page, "\n| argument | |\n|---|---|\n{rows}").unwrap();
    }
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        section(page, &format!("{title} {}", subcommand.get_name()), subcommand);
    }
}

#[test]
fn the_command_reference_is_current() {
    let mut page = String::from(
        "# Commands\n\nThe first table's options work with every command. Durations are written like `200ms` or `90m`.\n",
    );
    section(&mut page, "windlass", &Cli::command());
    let path = repository().join("docs/commands.md");
    if std::env::var_os(REWRITE).is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/commands.md is out of date: run this test with {REWRITE}=1"
    );
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = walkdir::WalkDir::new(repository().join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)))
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// Whether a heading of the page has this anchor, as GitHub makes them.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    let is_dropped = |character: char| !character.is_alphanumeric() && !"-_".contains(character);
    prose(page).lines().filter(|line| line.starts_with('#')).any(|heading| {
        heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(is_dropped, "") == anchor
    })
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = prose(&page);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            if !target.exists() || !(anchor.is_empty() || has_anchor(&target, anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = prose(&repository().join("README.md"));
    for page in pages().filter(|page| !page.ends_with("README.md")) {
        let name = page.strip_prefix(repository()).unwrap().display();
        assert!(readme.contains(&format!("]({name})")), "README.md does not list {name}");
    }
}

#[test]
fn every_command_in_the_manual_is_one_that_windlass_takes() {
    let mut checked = 0;
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap().replace("\\\n", " ");
        let blocks = text.split("```sh\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines());
        for line in blocks.filter(|line| line.starts_with("windlass ")) {
            let words =
                shlex::split(line).unwrap().into_iter().take_while(|word| !word.starts_with(['>', '|', '&', '<']));
            if let Err(error) = Cli::try_parse_from(words) {
                assert!(!error.use_stderr(), "{}: {line}\n{error}", page.display());
            }
            checked += 1;
        }
    }
    assert!(checked > 20);
}
