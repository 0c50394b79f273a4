use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::postgres::wire::frontend::{self, Protocol};
use crate::script::{Op, Program, Random, Symbols};

/// The scripts of a run, ready to be shared by its clients.
pub struct Workload {
    pub scripts: Vec<Script>,
    pub symbols: Arc<Symbols>,
    pub protocol: Protocol,
    /// The prepared statement's name for each command of all the scripts; empty unless SQL.
    statement_names: Vec<String>,
    /// For each SQL command, how its Bind begins unless a list adds parameters.
    bind_heads: Vec<Vec<u8>>,
    /// For each command, whether any client has told of its trouble.
    reported: Vec<AtomicBool>,
    total_weight: u64,
}

pub struct Script {
    pub program: Arc<Program>,
    pub weight: u32,
    /// How many commands the scripts before this one have.
    pub first_command: usize,
}

impl Workload {
    /// The weights must not all be zero.
    pub fn new(programs: Vec<(Arc<Program>, u32)>, symbols: Symbols, protocol: Protocol) -> Self {
        let mut statement_names = Vec::new();
        let mut statement_numbers = 0..;
        let mut scripts = Vec::new();
        for (program, weight) in programs {
            let first_command = statement_names.len();
            statement_names.extend(program.commands.iter().map(|command| {
                let is_sql = matches!(command.op, Op::Sql(_));
                let number = is_sql.then(|| statement_numbers.next()).flatten();
                number.map_or_else(String::new, |number| format!("P_{number}"))
            }));
            scripts.push(Script {
                program,
                weight,
                first_command,
            });
        }
        let commands = scripts.iter().flat_map(|it| &it.program.commands);
        let bind_heads = commands.zip(&statement_names).map(|(command, name)| {
            let mut head = Vec::new();
            if let Op::Sql(sql) = &command.op {
                let is_named = protocol == Protocol::Prepared && !sql.varies();
                let name = if is_named { name.as_bytes() } else { b"" };
                frontend::begin_bind(&mut head, name, sql.parameters().len());
            }
            head
        });
        Workload {
            bind_heads: bind_heads.collect(),
            total_weight: scripts.iter().map(|script| u64::from(script.weight)).sum(),
            scripts,
            symbols: Arc::new(symbols),
            protocol,
            reported: statement_names
                .iter()
                .map(|_| AtomicBool::new(false))
                .collect(),
            statement_names,
        }
    }

    pub fn command_count(&self) -> usize {
        self.statement_names.len()
    }

    /// True once in a run for each command.
    pub(super) fn is_first_report(&self, command_index: usize) -> bool {
        !self.reported[command_index].swap(true, Ordering::Relaxed)
    }

    pub(super) fn statement_name(&self, command_index: usize) -> &str {
        &self.statement_names[command_index]
    }

    #[inline]
    pub(super) fn bind_head(&self, command_index: usize) -> &[u8] {
        &self.bind_heads[command_index]
    }

    /// Picks a script by weight. A lone script draws nothing.
    #[inline]
    pub fn choose(&self, random: &mut Random) -> usize {
        if self.scripts.len() == 1 {
            return 0;
        }
        let drawn = random.up_to(self.total_weight - 1);
        let mut cumulative = 0;
        let chosen = self.scripts.iter().position(|script| {
            cumulative += u64::from(script.weight);
            cumulative > drawn
        });
        chosen.expect("the draw is below the total weight")
    }
}
