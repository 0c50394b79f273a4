//! Matching the parts of blocks and loops, and filling in their jumps.

use super::diagnostic::Diagnostic;
use super::{Command, Op, Preamble, Program};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    If,
    For,
    While,
    Foreach,
    Copy,
    Preamble(Preamble),
}

impl Block {
    fn name(self) -> &'static str {
        match self {
            Block::If => "if",
            Block::For => "for",
            Block::While => "while",
            Block::Foreach => "foreach",
            Block::Copy => "copyrows",
            Block::Preamble(kind) => kind.name(),
        }
    }

    /// The name of the command that ends it.
    fn ending(self) -> String {
        match self {
            Block::Copy => "endcopy".to_owned(),
            _ => format!("end{}", self.name()),
        }
    }
}

struct OpenBlock {
    block: Block,
    /// The indexes of its parts so far.
    parts: Vec<usize>,
    inside: Surroundings,
}

/// What the blocks around a command amount to.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    /// The innermost loop, unless a COPY has begun within it.
    breakable: Option<usize>,
    foreach_depth: usize,
    is_copying: bool,
    preamble: Option<Preamble>,
}

impl Surroundings {
    /// Why a command that neither opens nor ends a block cannot stand here, and the remedy.
    fn objection(self, op: &Op) -> Option<(String, &'static str)> {
        let (problem, help) = match op {
            Op::Rollback => {
                let problem = format!("\\rollback inside \\{}", self.preamble?.name());
                return Some((problem, "use the SQL command ROLLBACK"));
            }
            Op::Break { .. } if self.breakable.is_some() => return None,
            Op::Break { .. } if self.is_copying => (
                "\\break would leave \\copyrows without its \\endcopy",
                "put the loop between \\copyrows and \\endcopy",
            ),
            Op::Break { .. } => (
                "\\break outside a loop",
                "it leaves the innermost \\for, \\while or \\foreach",
            ),
            Op::Row(_) if !self.is_copying => (
                "\\row outside \\copyrows",
                "begin with COPY ... FROM STDIN \\copyrows, and end with \\endcopy",
            ),
            Op::Sql(_) | Op::StartPipeline | Op::SyncPipeline | Op::EndPipeline
                if self.is_copying =>
            {
                (
                    "SQL or a pipeline between \\copyrows and \\endcopy",
                    "the server takes only rows until \\endcopy; send each with \\row VALUE, ...",
                )
            }
            _ => return None,
        };
        Some((problem.to_owned(), help))
    }
}

struct Linker<'a> {
    program: &'a mut Program,
    open: Vec<OpenBlock>,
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
        let around = self.surroundings();
        match self.op(index) {
            Op::If { .. } => self.open(Block::If, vec![index]),
            Op::For(_) => self.open(Block::For, vec![index]),
            Op::While { .. } => self.open(Block::While, vec![index]),
            Op::Foreach { depth, .. } => {
                *depth = around.foreach_depth;
                self.open(Block::Foreach, vec![index]);
            }
            Op::CopyRows { .. } => self.open(Block::Copy, vec![index]),
            &mut Op::Preamble { kind, .. } => self.open_preamble(kind, index),
            Op::Elif { .. } => self.branch(index, "elif"),
            Op::Else { .. } => self.branch(index, "else"),
            Op::EndIf => self.branch(index, "endif"),
            Op::EndFor { .. } => self.end(index, Block::For),
            Op::EndWhile { .. } => self.end(index, Block::While),
            Op::EndForeach { .. } => self.end(index, Block::Foreach),
            Op::EndCopy => self.end(index, Block::Copy),
            &mut Op::EndPreamble(kind) => self.end(index, Block::Preamble(kind)),
            op => {
                if let (Op::Break { start }, Some(innermost)) = (&mut *op, around.breakable) {
                    *start = innermost;
                }
                if let Some((problem, help)) = around.objection(op) {
                    self.refuse(index, &problem, help);
                }
            }
        }
    }

    fn surroundings(&self) -> Surroundings {
        self.open.last().map(|it| it.inside).unwrap_or_default()
    }

    fn open(&mut self, block: Block, parts: Vec<usize>) {
        let mut inside = self.surroundings();
        match block {
            Block::If => {}
            Block::For | Block::While | Block::Foreach => inside.breakable = Some(parts[0]),
            Block::Copy => (inside.breakable, inside.is_copying) = (None, true),
            Block::Preamble(kind) => inside.preamble = Some(kind),
        }
        inside.foreach_depth += usize::from(block == Block::Foreach);
        self.open.push(OpenBlock {
            block,
            parts,
            inside,
        });
    }

    fn open_preamble(&mut self, kind: Preamble, index: usize) {
        let name = kind.name();
        let place = match kind {
            Preamble::Once => &mut self.program.once,
            Preamble::Setup => &mut self.program.setup,
        };
        if !self.open.is_empty() {
            let problem = format!("\\{name} inside another block");
            self.refuse(index, &problem, "move it to the top of the script");
        } else if place.replace(index).is_some() {
            let problem = format!("\\{name} after \\{name}");
            self.refuse(index, &problem, "join the two blocks");
        }
        self.open(Block::Preamble(kind), vec![index]);
    }

    /// Takes the parts of the innermost open block of a kind, which the command at `index` goes on with.
    fn take(&mut self, index: usize, wanted: Block, command: &str) -> Option<Vec<usize>> {
        let Some(depth) = self.open.iter().rposition(|open| open.block == wanted) else {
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
        self.open.pop().map(|open| open.parts)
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
            return self.open(Block::If, branches);
        }
        for branch in branches {
            if let Op::Elif { end, .. } | Op::Else { end } = self.op(branch) {
                *end = index;
            }
        }
    }

    fn end(&mut self, index: usize, block: Block) {
        let Some(&[first]) = self.take(index, block, &block.ending()).as_deref() else {
            return;
        };
        match self.op(first) {
            Op::For(header) => header.end = index,
            Op::While { end, .. } | Op::Foreach { end, .. } => *end = index,
            Op::Preamble { end, .. } | Op::CopyRows { end } => *end = index,
            _ => {}
        }
        if let Op::EndFor { start } | Op::EndWhile { start } | Op::EndForeach { start } =
            self.op(index)
        {
            *start = first;
        }
    }

    fn abandon_innermost(&mut self, noticed_at: usize) {
        if let Some(OpenBlock { block, parts, .. }) = self.open.pop() {
            let (name, ending) = (block.name(), block.ending());
            let problem = format!("\\{name} without matching \\{ending}");
            self.report(
                parts[0],
                noticed_at,
                &problem,
                &format!("end the block with \\{ending}"),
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
