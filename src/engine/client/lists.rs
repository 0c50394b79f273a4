//! Statements with a list among their parameters, whose text depends on the list's length.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;

use super::context::joined;
use super::{Awaiting, Client, Context, Step};
use crate::postgres::wire::frontend::{self, MAX_PARAMETERS, Protocol};
use crate::script::Sql;

/// Each takes memory on the server. A connection sends any further ones unprepared.
const MOST_PREPARED_SHAPES: usize = 1000;

impl Client {
    /// Queues the statement, or first prepares it for these lengths in a round trip of its own.
    #[inline(never)]
    pub(super) fn queue_with_lists(&mut self, sql: &Sql, cx: &mut Context) -> Result<(), Step> {
        let index = self.command_index(self.position, cx.workload);
        let (mut hasher, mut count) = (DefaultHasher::new(), 0);
        for parameter in sql.parameters() {
            count += parameter.width(&self.variables);
            (index, count).hash(&mut hasher);
        }
        if count > MAX_PARAMETERS {
            let reason = format!(
                "its lists make {count} parameters, and the most is {MAX_PARAMETERS}; \
                 pass a long list as an array, with = ANY(:'name')"
            );
            return Err(self.abort_in("SQL", &reason, cx));
        }
        let (shape, mut buffer) = (hasher.finish(), [0; 48]);
        let mut name = statement_name(cx.workload.statement_name(index), shape, &mut buffer);
        let may_prepare = cx.workload.protocol == Protocol::Prepared
            && !(sql.varies() || self.in_pipeline)
            && self.prepared_shapes.len() < MOST_PREPARED_SHAPES;
        match self.prepared_shapes.binary_search(&shape) {
            Ok(_) => cx.trace(|| joined(format!("client {} sending ", self.id), name)),
            Err(place) if may_prepare => {
                self.prepared_shapes.insert(place, shape);
                self.parse_afresh(sql, name, cx);
                self.queue_sync();
                return Err(self.exchange(Awaiting::Prepare(self.position), cx));
            }
            Err(_) => {
                name = b"";
                self.parse_afresh(sql, name, cx);
            }
        }
        let variables = &self.variables;
        let arguments = (sql.parameters().iter()).flat_map(|it| it.arguments(variables));
        frontend::execute(&mut self.outgoing, name, arguments, |argument, out| {
            argument.write(variables, out)
        });
        Ok(())
    }
}

fn statement_name<'a>(stem: &str, shape: u64, buffer: &'a mut [u8]) -> &'a [u8] {
    let mut name = std::io::Cursor::new(&mut *buffer);
    write!(name, "{stem}_{shape:x}").expect("two numbers fit");
    let length = name.position() as usize;
    &buffer[..length]
}
