//! Everything that goes to standard error: errors, notes and progress.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::StandardOutput;

/// Lets a message make room for itself above the progress bar. Draws only on a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

const WRONG_USAGE_STATUS: u8 = 2;
const SPINNER_TICK: Duration = Duration::from_millis(100);

/// A mistake in the command line that the argument parser cannot see. It ends in exit status 2.
#[derive(Debug)]
pub struct WrongUsage(pub String);

impl Display for WrongUsage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for WrongUsage {}

/// Prints one line.
pub fn say(message: impl Display) {
    // Our own messages have no secrets, but the SQL engine's repeat the query.
    let line = vortex_file::without_secrets(&message.to_string());
    // A failure to report has nowhere to be reported.
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{}", printable(&line)));
}

/// Tells of a decision that the user may want to overrule.
pub fn note(message: impl Display) {
    say(format_args!("note: {message}"));
}

/// Prints the error, unless it only says that our reader has seen enough, and gives the exit status.
pub fn failure(error: &anyhow::Error) -> ExitCode {
    if StandardOutput::is_closed() {
        return ExitCode::SUCCESS;
    }
    let mut line = String::from("error");
    for cause in error.chain() {
        // Arrow's wrappers label their cause and repeat it.
        let cause = cause.to_string();
        let cause = cause
            .trim_start_matches("External error: ")
            .trim_start_matches("External: ");
        // The library names the file too.
        let cause = cause.strip_prefix(&format!("{error}: ")).unwrap_or(cause);
        if !line.contains(cause) {
            line = format!("{line}: {cause}");
        }
    }
    say(line);
    if error.is::<WrongUsage>() {
        ExitCode::from(WRONG_USAGE_STATUS)
    } else {
        ExitCode::FAILURE
    }
}

/// Prints what the argument parser has to say, which may repeat an argument, and gives the exit status.
pub fn wrong_arguments(mistake: &clap::Error) -> ExitCode {
    let text = mistake.to_string();
    let plain = vortex_file::without_secrets(&text);
    if plain == text {
        mistake.exit();
    }
    let _ = io::stderr().write_all(plain.as_bytes());
    ExitCode::from(WRONG_USAGE_STATUS)
}

/// Escapes the characters that would move the cursor, start a terminal command or reverse the text.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if is_control(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

fn is_control(character: char) -> bool {
    // Unicode's separators of lines and paragraphs, and its marks that change the direction of text.
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A spinner that counts rows, and clears itself when dropped.
pub fn progress() -> ProgressBar {
    let bar = BARS.add(ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
    bar.set_style(style("{spinner} {human_pos} rows, {elapsed}"));
    if !bar.is_hidden() {
        bar.enable_steady_tick(SPINNER_TICK);
    }
    bar
}

/// Turns the spinner into a bar.
pub fn expect_rows(bar: &ProgressBar, rows: u64) {
    bar.set_length(rows);
    bar.set_style(style(
        "{wide_bar} {human_pos} of {human_len} rows, {eta} left",
    ));
    bar.reset_eta();
}

fn style(template: &'static str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid")
}
