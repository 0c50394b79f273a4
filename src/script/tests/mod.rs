//! Tests through the module's interface. The binary is compared with pgbench in `tests/suite`.

mod commands;
mod distributions;
mod expressions;
mod extensions;
mod properties;

use std::sync::Arc;

use super::diagnostic::ScriptError;
use super::*;

fn source(text: impl AsRef<[u8]>) -> Source {
    Source {
        name: "f".into(),
        text: text.as_ref().into(),
        path: None,
    }
}

fn compiled(text: impl AsRef<[u8]>) -> Result<Program, ScriptError> {
    compile(&source(text), Dialect::Auto, &mut Symbols::default())
}

/// What a run of a script's commands has shown: `debug()` output, SQL, and a final error.
/// It runs as client 0 under `--random-seed=2024`, with `:v` holding `text`.
fn run_with(script: impl AsRef<[u8]>, text: &str) -> Result<Vec<String>, ScriptError> {
    let (mut client, program) = Client::for_script(script, text)?;
    let error = client.run(&program).err();
    let mut shown = client.evaluator.debug_output;
    shown.extend(
        error
            .iter()
            .flat_map(EvalError::messages)
            .map(ToString::to_string),
    );
    Ok(shown)
}

fn run(script: impl AsRef<[u8]>) -> Vec<String> {
    run_with(script, "").unwrap()
}

struct Client {
    evaluator: Evaluator,
    variables: Variables,
    stream: Stream,
}

impl Client {
    fn for_script(script: impl AsRef<[u8]>, text: &str) -> Result<(Client, Program), ScriptError> {
        let mut symbols = Symbols::default();
        let program = compile(&source(script), Dialect::Auto, &mut symbols)?;
        let (default_seed, v) = (symbols.intern(b"default_seed"), symbols.intern(b"v"));
        let mut base = Random::seeded(2024);
        let mut client = Client {
            stream: Stream::new(0, Random::seeded(base.next_u64())),
            variables: Variables::new(&symbols),
            evaluator: Evaluator::new(
                Arc::new(symbols),
                Setting {
                    clients: 1,
                    epoch_shift: 0,
                },
            ),
        };
        client
            .variables
            .set_int(default_seed, base.next_u64() as i64);
        client.variables.set_text(v, text.as_bytes());
        Ok((client, program))
    }

    fn run(&mut self, program: &Program) -> Result<(), EvalError> {
        let Client {
            evaluator,
            variables,
            stream,
        } = self;
        let (mut next, mut seeking_branch) = (0, false);
        while let Some(command) = program.commands.get(next) {
            next += 1;
            let mut shown = Vec::new();
            match (&command.op, std::mem::take(&mut seeking_branch)) {
                (Op::Sql(sql), _) => sql.write_simple(variables, &Quoting::default(), &mut shown),
                (Op::Set { slot, expr }, _) => evaluator.assign(*slot, expr, variables, stream)?,
                (Op::Row(fields), _) => {
                    let quoting = Quoting::default();
                    evaluator.write_row(fields, variables, stream, &quoting, &mut shown)?
                }
                (Op::Sleep(sleep), _) => {
                    shown = evaluator.sleep_micros(sleep, variables)?.to_string().into()
                }
                (Op::Shell { command, .. }, _) => {
                    shown = evaluator.shell_line(command, variables)?
                }
                (Op::Elif { end, .. } | Op::Else { end }, false) => next = *end,
                (
                    Op::If {
                        condition,
                        otherwise,
                    }
                    | Op::Elif {
                        condition,
                        otherwise,
                        ..
                    },
                    _,
                ) => {
                    seeking_branch = !evaluator.condition(condition, variables, stream)?;
                    next = if seeking_branch { *otherwise } else { next };
                }
                _ => {}
            }
            if !shown.is_empty() {
                evaluator
                    .debug_output
                    .push(String::from_utf8_lossy(&shown).into());
            }
        }
        Ok(())
    }
}
