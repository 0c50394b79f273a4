//! How the standard tables are made.

use crate::cli::definition::{Mode::Initialization, Opt, set};
use crate::cli::value::INT_MAX;
use crate::init::{self, PartitionMethod};

pub const INITIALIZE: Opt = Opt::flag(
    "initialize",
    "create and fill the standard tables instead of running",
    |a, _| set(&mut a.initialize, true),
)
.short('i');

pub const INIT_STEPS: Opt = Opt::valued(
    "init-steps",
    "STEPS",
    "what -i does, a letter a step (default: dtgvp): d drop, t create, g fill from the client, \
     G fill on the server, v vacuum, p primary keys, f foreign keys",
    |a, v| {
        init::check_steps(&v.text())?;
        set(&mut a.tables.steps, Some(v.text()))
    },
)
.short('I')
.only_in(Initialization);

pub const FILLFACTOR: Opt = Opt::valued(
    "fillfactor",
    "NUM",
    "how full to pack the tables' pages, 10 to 100",
    |a, v| set(&mut a.tables.fillfactor, v.integer(10..=100)?),
)
.short('F')
.only_in(Initialization);

pub const NO_VACUUM: Opt = Opt::flag("no-vacuum", "leave out the vacuum step", |a, _| {
    set(&mut a.tables.no_vacuum, true)
})
.short('n');

pub const QUIET: Opt = Opt::flag("quiet", "report loading only every five seconds", |a, _| {
    set(&mut a.tables.quiet, true)
})
.short('q')
.only_in(Initialization);

pub const SCALE: Opt = Opt::valued(
    "scale",
    "NUM",
    "size of the tables, in units of 100,000 accounts",
    |a, v| {
        a.tables.scale = v.positive()?;
        set(&mut a.benchmark.load.scale, Some(a.tables.scale))
    },
)
.short('s');

pub const FOREIGN_KEYS: Opt = Opt::flag(
    "foreign-keys",
    "add foreign keys after the other steps",
    |a, _| set(&mut a.tables.foreign_keys, true),
)
.only_in(Initialization);

pub const INDEX_TABLESPACE: Opt = Opt::valued(
    "index-tablespace",
    "TABLESPACE",
    "where the indexes go",
    |a, v| set(&mut a.tables.index_tablespace, Some(v.text())),
)
.only_in(Initialization);

pub const PARTITION_METHOD: Opt = Opt::valued(
    "partition-method",
    "METHOD",
    "range (the default) or hash",
    |a, v| {
        let method = match v.text().to_ascii_lowercase().as_str() {
            "range" => PartitionMethod::Range,
            "hash" => PartitionMethod::Hash,
            _ => {
                return Err(v
                    .refused("invalid partition method, expecting \"range\" or \"hash\", got")
                    .into());
            }
        };
        set(&mut a.tables.partition_method, Some(method))
    },
)
.only_in(Initialization);

pub const PARTITIONS: Opt = Opt::valued(
    "partitions",
    "NUM",
    "split the accounts over this many partitions",
    |a, v| set(&mut a.tables.partitions, v.integer(0..=INT_MAX)?),
)
.only_in(Initialization);

pub const TABLESPACE: Opt =
    Opt::valued("tablespace", "TABLESPACE", "where the tables go", |a, v| {
        set(&mut a.tables.tablespace, Some(v.text()))
    })
    .only_in(Initialization);

pub const UNLOGGED_TABLES: Opt = Opt::flag(
    "unlogged-tables",
    "make tables that write no WAL",
    |a, _| set(&mut a.tables.unlogged, true),
)
.only_in(Initialization);

pub const NO_FREEZE: Opt = Opt::flag("no-freeze", "load without COPY's FREEZE option", |a, _| {
    set(&mut a.tables.no_freeze, true)
})
.only_in(Initialization);

pub const NO_FILLFACTOR: Opt = Opt::flag(
    "no-fillfactor",
    "create the tables without a fillfactor clause",
    |a, _| set(&mut a.tables.no_fillfactor, true),
)
.only_in(Initialization);

pub const BATCH_SIZE: Opt = Opt::valued(
    "batch-size",
    "NUM",
    "commit the load after every NUM rows",
    |a, v| set(&mut a.tables.batch_size, Some(v.positive()?)),
)
.only_in(Initialization);
