//! The man page, made of each command's `--help`, so that the two cannot disagree.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::VERSION;
use crate::output;

/// Every command's help repeats this section, and the page has it once.
const SHARED: &str = "Options for every command:";

pub fn page(windlass: &Path) -> Result<String> {
    render(&|words| output(Command::new(windlass).args(words).arg("--help").env("COLUMNS", "70").env("NO_COLOR", "1")))
}

type Help<'a> = &'a dyn Fn(&[&str]) -> Result<String>;

fn render(help: Help) -> Result<String> {
    let mut page = format!(
        ".TH WINDLASS 1 \"\" \"windlass {VERSION}\"\n\
         .SH NAME\n\
         windlass \\- run on-premises Kubernetes, from the cluster to the objects inside it\n"
    );
    add_command(&mut page, &[], help)?;
    Ok(page)
}

/// Adds one command, and those below it.
fn add_command(page: &mut String, words: &[&str], help: Help) -> Result<()> {
    let title = if words.is_empty() { "DESCRIPTION".into() } else { escape(&format!("windlass {}", words.join(" "))) };
    *page += &format!(".SH \"{title}\"\n.nf\n");
    let text = help(words)?;
    let (mut section, mut commands) = ("", Vec::new());
    for line in text.lines() {
        if line.starts_with(|c: char| !c.is_whitespace()) {
            section = line;
        }
        if section == SHARED && !words.is_empty() {
            continue;
        }
        if section == "Commands:" {
            commands.extend(line.strip_prefix("  ").and_then(|entry| entry.split(' ').next()));
        }
        let font = if line == section && line.ends_with(':') { "\\fB" } else { "\\&" };
        *page += &format!("{font}{}\\fR\n", escape(line.trim_end()));
    }
    *page += ".fi\n";
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        add_command(page, &[words, &[command]].concat(), help)?;
    }
    Ok(())
}

/// roff would turn dashes and quotes into ones that cannot be pasted into a shell.
fn escape(text: &str) -> String {
    let escaped = |c| match c {
        '\\' => "\\e".into(),
        '-' => "\\-".into(),
        '\'' => "\\(aq".into(),
        '`' => "\\(ga".into(),
        ' '..='~' => c.to_string(),
        _ => format!("\\[u{:04X}]", u32::from(c)),
    };
    text.chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_has_a_section_and_the_shared_options_come_once() {
        let page = render(&|words| {
            let own = match words {
                [] => "Commands:\n  api   Search\n        wrapped\n  help  Print",
                ["api"] => "Commands:\n  add  Import",
                _ => ".a 'b' \\c…",
            };
            Ok(format!("{own}\n\n{SHARED}\n  --as <USER>\n"))
        });
        let page = page.unwrap();
        let titles: Vec<_> = page.lines().filter_map(|line| line.strip_prefix(".SH ")).collect();
        assert_eq!(titles, ["NAME", "\"DESCRIPTION\"", "\"windlass api\"", "\"windlass api add\""]);
        assert_eq!(page.matches(r"\-\-as <USER>").count(), 1);
        assert!(page.contains(r"\&.a \(aqb\(aq \ec\[u2026]"), "{page}");
    }
}
