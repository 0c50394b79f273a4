//! The steady state allocates nothing.
//!
//! This binary has its own `main`, because it also plays rbench: with `AS_RBENCH` set, it runs the
//! real command line under an allocator that counts.

#[path = "suite/support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use support::{Database, program};

const AS_RBENCH: &str = "RBENCH_COUNT_ALLOCATIONS";
const TEST: &str = "the_steady_state_allocates_nothing";

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct Counting;

// SAFETY: every call goes on to the system's allocator; growing is an `alloc` by default.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const CAPTURING: &str = r"
\set aid 1 + permute(random_zipfian(1, 100000, 1.1), 100000)
SELECT abalance, 0.5 AS half FROM pgbench_accounts WHERE aid = :aid \gset
\if :abalance + :half > 0
  \sleep 1 us
\endif";

const PIPELINE: &str = r"
\startpipeline
SELECT 1;
SELECT * FROM generate_series(1, 20);
\endpipeline";

const TEXT: &str = r"
\for i 1 2
  \set name random_string(5, 20) || choice('a', 'b') || uuid_v4()
\endfor
\assert :name <> ''
SELECT :'name';";

const LISTS: &str = r#"
\set ids random_list(random(1, 3), 1, 100000)
SELECT aid, NULL AS nothing FROM pgbench_accounts WHERE aid IN (:ids) \foreach
  \set doc json_object('id', element(:ids, 1), 'at', replace(now(), ' ', 'T'), '"', :nothing)
\endforeach"#;

const COPY: &str = r"
\setup
CREATE TEMP TABLE mine (n int, note text);
\endsetup
COPY mine FROM STDIN \copyrows
\row random(1, 9), split_part(substr(uuid_v4(), 3), '-', 2)
\endcopy
COPY (SELECT :client_id) TO STDOUT;";

const CASES: [(&str, Option<&str>); 9] = [
    ("-S", None),
    ("-N -M prepared -r -l", None),
    ("-S -M extended -R 20000 -L 1000", None),
    ("-S -l --aggregate-interval=1", None),
    ("-M prepared", Some(CAPTURING)),
    ("-M prepared", Some(PIPELINE)),
    ("", Some(TEXT)),
    ("-M prepared", Some(LISTS)),
    ("", Some(COPY)),
];

/// Closing each second's histogram allocates, and so does a histogram that meets a new maximum.
const ALLOWED_A_SECOND: f64 = 30.0;
const ALLOWED_FOR_GROWTH: f64 = 30.0;

fn the_steady_state_allocates_nothing() {
    let db = Database::with_tables();
    for (options, script) in CASES {
        let [(few, _), (many, seconds)] = [100, 1100].map(|transactions| {
            let command = program(std::env::current_exe().unwrap())
                .env(AS_RBENCH, "1")
                .on(&db)
                .words(format!("-n -c 2 -t {transactions} {options}"));
            let output = match script {
                Some(script) => command.script(script).run(),
                None => command.run(),
            };
            assert_eq!(output.succeeds().processed(), 2 * transactions);
            let seconds = output.elapsed.as_secs_f64().ceil();
            (output.number("allocations:"), seconds)
        });
        assert!(few > 100.0, "allocations are not being counted");
        assert!(
            many - few <= ALLOWED_FOR_GROWTH + ALLOWED_A_SECOND * seconds,
            "2,000 more transactions made {} more allocations: {options} {script:?}",
            many - few
        );
    }
}

const PLAN: &str = "format_version = 1
select_only = true
time = '300ms'
group = [{ name = 'a', client = 2 }, { name = 'b', protocol = 'prepared' }]
phase = [{ name = 'calm' }, { name = 'peak', client = { a = '2..4' } }]";

/// The same phases at two rates. Each group has histograms for each phase, which can grow.
fn nor_do_groups_and_phases() {
    let db = Database::with_tables();
    let [few, many] = [50, 3000].map(|rate| {
        let command = program(std::env::current_exe().unwrap()).env(AS_RBENCH, "1");
        let command = command.on(&db).file("plan.toml", PLAN);
        let output = command
            .words(format!("-n --plan=plan.toml -R {rate}"))
            .run();
        output.succeeds().number("allocations:")
    });
    assert!(many - few <= 10.0 * ALLOWED_FOR_GROWTH, "{few} and {many}");
}

fn main() -> ExitCode {
    if std::env::var_os(AS_RBENCH).is_some() {
        let code = rbench::cli_main();
        println!("allocations: {}", ALLOCATIONS.load(Relaxed));
        return code;
    }
    // As much of the usual harness's command line as cargo and nextest need.
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let mut filters = arguments.iter().filter(|word| !word.starts_with('-'));
    if has("--ignored") {
        return ExitCode::SUCCESS;
    }
    if has("--list") {
        println!("{TEST}: test");
    } else if filters.clone().next().is_none() || filters.any(|word| TEST.contains(word)) {
        the_steady_state_allocates_nothing();
        nor_do_groups_and_phases();
        println!("test {TEST} ... ok");
    }
    ExitCode::SUCCESS
}
