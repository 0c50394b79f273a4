//! Matching the parts of `\if`, `\for` and `\setup`, and filling in their jumps.

use super::diagnostic::Diagnostic;
use super::{Command, Op, Program};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    If,
    For,
    Setup,
}

impl Block {
    fn name(self) -> &'static str {
        match self {
            Block::If => "if",
            Block::For => "for",
            Block::Setup => "setup",
        }
    }
}

struct Linker<'a> {
    program: &'a mut Program,
    /// Each open block, and the indexes of its parts so far.
    open: Vec<(Block, Vec<usize>)>,
    mistakes: Vec<Diagnostic>,
}

/// Returns the mistakes, in the order of the script, until it has found `enough`.
pub fn link(program: &mut Program, enough: usize) -> Vec<Diagnostic> {
    let count = program.commands.len();
    let mut linker = Linker {
        program,
        open: Vec::new(),
        mistakes: Vec::new(),
    };
    for index in 0..count {
        if linker.mistakes.len() < enough {
            linker.visit(index);
        }
    }
    while !linker.open.is_empty() {
        linker.abandon_innermost(count);
    }
    linker.mistakes.truncate(enough);
    linker.mistakes
}

impl Linker<'_> {
    fn visit(&mut self, index: usize) {
        match self.program.commands[index].op {
            Op::If { .. } => self.open.push((Block::If, vec![index])),
            Op::For(_) => self.open.push((Block::For, vec![index])),
            Op::Setup { .. } => {
                if !self.open.is_empty() {
                    self.refuse(
                        index,
                        "\\setup inside another block",
                        "move it to the top of the script",
                    );
                } else if self.program.setup.replace(index).is_some() {
                    self.refuse(index, "\\setup after \\setup", "join the two blocks");
                }
                self.open.push((Block::Setup, vec![index]));
            }
            Op::Rollback
                if self
                    .open
                    .first()
                    .is_some_and(|(block, _)| *block == Block::Setup) =>
            {
                self.refuse(
                    index,
                    "\\rollback inside \\setup",
                    "use the SQL command ROLLBACK",
                );
            }
            Op::Elif { .. } => self.branch(index, "elif"),
            Op::Else { .. } => self.branch(index, "else"),
            Op::EndIf => self.branch(index, "endif"),
            Op::EndFor { .. } => self.end(index, Block::For, "endfor"),
            Op::EndSetup => self.end(index, Block::Setup, "endsetup"),
            _ => {}
        }
    }

    /// Takes the parts of the innermost open block of a kind, which the command at `index` goes on with.
    fn take(&mut self, index: usize, wanted: Block, command: &str) -> Option<Vec<usize>> {
        let Some(depth) = self.open.iter().rposition(|(block, _)| *block == wanted) else {
            let opener = wanted.name();
            let problem = format!("\\{command} without matching \\{opener}");
            self.refuse(
                index,
                &problem,
                &format!("remove it, or add the \\{opener}"),
            );
            return None;
        };
        while self.open.len() > depth + 1 {
            self.abandon_innermost(index);
        }
        self.open.pop().map(|(_, parts)| parts)
    }

    fn branch(&mut self, index: usize, command: &str) {
        let Some(mut branches) = self.take(index, Block::If, command) else {
            return;
        };
        match self.op(branches[branches.len() - 1]) {
            Op::If { otherwise, .. } | Op::Elif { otherwise, .. } => *otherwise = index,
            _ if command == "endif" => {}
            _ => self.refuse(
                index,
                &format!("\\{command} after \\else"),
                "\\else is the last branch",
            ),
        }
        if command != "endif" {
            branches.push(index);
            return self.open.push((Block::If, branches));
        }
        for branch in branches {
            if let Op::Elif { end, .. } | Op::Else { end } = self.op(branch) {
                *end = index;
            }
        }
    }

    fn end(&mut self, index: usize, block: Block, command: &str) {
        let Some(&[first]) = self.take(index, block, command).as_deref() else {
            return;
        };
        match self.op(first) {
            Op::For(header) => header.end = index,
            Op::Setup { end } => *end = index,
            _ => {}
        }
        if let Op::EndFor { start } = self.op(index) {
            *start = first;
        }
    }

    fn abandon_innermost(&mut self, noticed_at: usize) {
        if let Some((block, parts)) = self.open.pop() {
            let name = block.name();
            let problem = format!("\\{name} without matching \\end{name}");
            self.report(
                parts[0],
                noticed_at,
                &problem,
                &format!("end the block with \\end{name}"),
            );
        }
    }

    fn op(&mut self, index: usize) -> &mut Op {
        &mut self.program.commands[index].op
    }

    fn refuse(&mut self, index: usize, problem: &str, help: &str) {
        self.report(index, index, problem, help);
    }

    /// pgbench names the command at which it noticed the mistake, and knows only `\if`.
    fn report(&mut self, culprit: usize, noticed_at: usize, problem: &str, help: &str) {
        let Command { op, span, .. } = &self.program.commands[culprit];
        let mistake = match op {
            Op::If { .. } | Op::Elif { .. } | Op::Else { .. } | Op::EndIf => {
                let (name, number) = (&self.program.name, noticed_at + 1);
                let message =
                    format!("condition error in script \"{name}\" command {number}: {problem}");
                Diagnostic::bare(message, Some(span.clone()))
            }
            _ => Diagnostic::at(problem, span.clone()),
        };
        self.mistakes.push(*mistake.with_help(help.to_owned()));
    }
}
