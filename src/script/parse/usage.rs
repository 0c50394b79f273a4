//! How the meta-commands are written, for hints.

use crate::script::diagnostic::closest;

/// Each command, and how it is written.
const USAGES: &[(&str, &str)] = &[
    ("aset", "[PREFIX]"),
    ("assert", "EXPRESSION ['MESSAGE']"),
    ("break", ""),
    ("copyfile", "'FILE'"),
    ("copyrows", ""),
    ("elif", "EXPRESSION"),
    ("else", ""),
    ("endcopy", ""),
    ("endfor", ""),
    ("endforeach", ""),
    ("endif", ""),
    ("endonce", ""),
    ("endpipeline", ""),
    ("endsetup", ""),
    ("endwhile", ""),
    (
        "feed",
        "NAME 'FILE' sequential | random | unique [delimiter 'C' | tab] [null 'TEXT'] \
         [types (COLUMN text | int | double | list, ...)]",
    ),
    ("for", "VARIABLE FROM TO"),
    ("foreach", "[PREFIX]"),
    ("gset", "[PREFIX]"),
    ("if", "EXPRESSION"),
    ("include", "'FILE'"),
    ("next", "FEED [PREFIX]"),
    ("once", ""),
    ("rollback", ""),
    ("row", "EXPRESSION, ..."),
    ("set", "VARIABLE EXPRESSION"),
    (
        "setrandom",
        "VARIABLE MIN MAX [uniform | gaussian PARAMETER | exponential PARAMETER]",
    ),
    ("setshell", "VARIABLE COMMAND [ARGUMENT ...]"),
    ("setup", ""),
    ("shell", "COMMAND [ARGUMENT ...]"),
    ("sleep", "NUMBER [us | ms | s]"),
    ("startpipeline", ""),
    ("syncpipeline", ""),
    ("while", "EXPRESSION"),
];

pub fn usage(command: &[u8]) -> Option<String> {
    let (name, arguments) = USAGES
        .iter()
        .find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(command))?;
    Some(match *arguments {
        "" => format!("\\{name} stands alone on its line"),
        _ => format!("it is written \\{name} {arguments}"),
    })
}

pub fn help_for_unknown(command: &[u8]) -> String {
    let names: Vec<_> = USAGES.iter().map(|(name, _)| *name).collect();
    match closest(command, names.iter().copied()) {
        Some(known) => format!("did you mean \\{known}?"),
        None => format!("the commands are \\{}", names.join(", \\")),
    }
}
