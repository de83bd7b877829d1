//! `cargo xtask picture`: the README's picture, drawn from what a real plan prints.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::ROOT;

/// What the plan is to show: a file of the example, a text in it, and what that becomes.
const EDITS: [(&str, &str, &str); 3] = [
    ("windlass.yaml", "workers: 3", "workers: 5"),
    ("app/web.yaml", "nginx:1.27", "nginx:1.28"),
    ("app/config.yaml", "only-for-the-sandbox", "another-for-the-sandbox"),
];
const REMOVED: &str = "app/ingress.yaml";
const PLAN: &str = "plan demo --sandbox";

/// The terminal's codes that windlass prints, and their looks.
const STYLES: [(&str, &str); 6] = [
    ("1", "font-weight:bold"),
    ("2", "fill-opacity:.6"),
    ("31", "fill:#ff7b72"),
    ("32", "fill:#56d364"),
    ("33", "fill:#e3b341"),
    ("36", "fill:#56d4dd"),
];

/// In pixels, for a font of 15.
const CHARACTER_WIDTH: usize = 9;
const LINE_HEIGHT: usize = 22;
const MARGIN: usize = 24;

/// Apply the example in a sandbox, edit it, and draw its plan as docs/plan.svg
#[derive(clap::Args)]
pub struct Args {
    /// The windlass to run [default: a release build]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

pub fn run(Args { binary }: Args) -> Result<()> {
    let binary = fs::canonicalize(binary.map_or_else(|| crate::dist::build(None), Ok)?)?;
    let folder = tempfile::tempdir()?;
    let windlass = |arguments: &str| windlass(&binary, folder.path(), arguments);
    let plan = windlass("init demo")
        .and_then(|_| windlass("apply demo --sandbox"))
        .and_then(|_| edit(&folder.path().join("demo")))
        .and_then(|()| windlass(PLAN));
    windlass("sandbox down")?;

    let path = Path::new(ROOT).join("docs/plan.svg");
    fs::write(&path, draw(&format!("\x1b[2m$\x1b[0m windlass {PLAN}\n{}", plan?))?)?;
    println!("{}", fs::canonicalize(path)?.display());
    Ok(())
}

/// What a command prints, in colour. It has a home of its own, so that your sandbox is left alone.
fn windlass(binary: &Path, folder: &Path, arguments: &str) -> Result<String> {
    let output = Command::new(binary)
        .args(arguments.split(' '))
        .current_dir(folder)
        .env_clear()
        .env("CLICOLOR_FORCE", "1")
        .env("WINDLASS_HOME", folder.join("home"))
        .env("WINDLASS_SANDBOX_BIN", windlass_testkit::sandbox_bin())
        .output()?;
    ensure!(output.status.success(), "windlass {arguments} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn edit(stack: &Path) -> Result<()> {
    for (file, old, new) in EDITS {
        let text = fs::read_to_string(stack.join(file))?;
        ensure!(text.contains(old), "the example's {file} no longer has `{old}`");
        fs::write(stack.join(file), text.replace(old, new))?;
    }
    Ok(fs::remove_file(stack.join(REMOVED))?)
}

fn draw(text: &str) -> Result<String> {
    let (mut body, mut columns) = (String::new(), 0);
    for (row, line) in text.lines().enumerate() {
        body += &format!(r#"<text x="{MARGIN}" y="{}" xml:space="preserve">"#, MARGIN + row * LINE_HEIGHT + 16);
        let runs = styled_runs(line)?;
        columns = columns.max(runs.iter().map(|(_, run)| run.chars().count()).sum());
        for (style, run) in runs {
            body += &format!(r#"<tspan style="{style}">{}</tspan>"#, run.replace('&', "&amp;").replace('<', "&lt;"));
        }
        body += "</text>\n";
    }
    let (width, height) = (columns * CHARACTER_WIDTH + 2 * MARGIN, text.lines().count() * LINE_HEIGHT + 2 * MARGIN);
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">
<rect width="{width}" height="{height}" rx="8" fill="#161b22"/>
<g font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="15" fill="#e6edf3">
{body}</g>
</svg>
"##
    ))
}

/// Cuts a line at the terminal's codes, and gives each piece its CSS.
fn styled_runs(line: &str) -> Result<Vec<(String, &str)>> {
    let mut pieces = line.split("\x1b[");
    let mut runs = vec![(String::new(), pieces.next().unwrap_or_default())];
    let mut style = Vec::new();
    for piece in pieces {
        let (code, run) = piece.split_once('m').context("a terminal's code does not end")?;
        match STYLES.iter().find(|(known, _)| *known == code) {
            Some((_, look)) => style.push(*look),
            None if code == "0" => style.clear(),
            None => bail!("the picture has no look for the terminal's code {code}"),
        }
        runs.push((style.join(";"), run));
    }
    runs.retain(|(_, run)| !run.is_empty());
    Ok(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn styles_add_up_until_a_reset_and_text_is_escaped() {
        let picture = draw("\x1b[1m\x1b[32m+\x1b[0m a<b").unwrap();
        assert!(picture.contains(r#"<tspan style="font-weight:bold;fill:#56d364">+</tspan><tspan style=""> a&lt;b<"#));
        assert!(draw("\x1b[45mx").is_err());
    }
}
