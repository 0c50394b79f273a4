//! An imported workload must go on doing the work of the logged one, and not only avoid errors.

use super::{importing, log_of, run_plan};
use crate::support::{Database, Target};

#[test]
fn a_new_id_reaches_the_arrays_of_a_bulk_insert() {
    let order = |id: usize| {
        [
            "BEGIN".to_owned(),
            "INSERT INTO orders DEFAULT VALUES RETURNING id".to_owned(),
            format!(
                "INSERT INTO lines (n, order_id) SELECT * FROM UNNEST(('{{1,1}}')::int[], ('{{{id},{id}}}'::int2[])::int8[])"
            ),
            format!("INSERT INTO lines (order_id, n) SELECT {id}, unnest('{{2,3}}'::int[])"),
            format!("UPDATE lines SET n = n * 10 WHERE order_id = ANY('{{{id}}}')"),
            "COMMIT".to_owned(),
        ]
    };
    let db = Database::empty();
    db.query(
        "CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY (START 32760) PRIMARY KEY);
         CREATE TABLE lines (order_id int REFERENCES orders, n int)",
    );
    for (last, mode) in [(700, "simple"), (702, "prepared")] {
        let import = importing(log_of((700..=last).flat_map(order))).run();
        run_plan(&import, &db, &format!("-t 10 -M {mode}"));
    }
    let orders = "SELECT array_agg(n ORDER BY n) AS ns FROM lines GROUP BY order_id";
    let counted = format!("SELECT ns, count(*) FROM ({orders}) o GROUP BY 1");
    assert_eq!(db.query(&counted), "{10,10,20,30}|20");
}

#[test]
fn a_list_of_one_names_a_row_that_the_workload_made() {
    let db = Database::empty();
    db.query("CREATE TABLE visits (token text PRIMARY KEY)");
    let visit = |n: usize| {
        [
            format!("INSERT INTO visits (token) VALUES ('abcdefghijk{n}')"),
            format!("DELETE FROM visits WHERE token IN ('abcdefghijk{n}')"),
        ]
    };
    let import = importing(log_of((0..9).flat_map(visit))).run();
    run_plan(&import, &db, "-t 400 --random-seed=1");
    assert!(db.count("SELECT count(*) FROM visits") < 70);
}

#[test]
fn an_insert_that_skips_duplicates_goes_on_inserting() {
    let db = Database::empty();
    db.query(
        "CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users SELECT generate_series(0, 99);
         CREATE TABLE follows (a int REFERENCES users, b int REFERENCES users, PRIMARY KEY (a, b))",
    );
    let follow = |n| {
        format!(
            "INSERT INTO follows VALUES ({}, {}) ON CONFLICT DO NOTHING",
            n / 2,
            n % 40
        )
    };
    let import = importing(log_of((0..60).map(follow)))
        .arg("-d")
        .arg(db.conninfo())
        .run();
    run_plan(import.lacks("duplicates"), &db, "-t 200 --random-seed=1");
    assert!(db.count("SELECT count(*) FROM follows") > 160);
}

#[test]
fn a_unique_reference_takes_new_keys_even_if_the_log_has_only_old_ones() {
    let db = Database::empty();
    db.query(
        "CREATE TABLE orders (id serial PRIMARY KEY); INSERT INTO orders SELECT FROM generate_series(1, 99);
         CREATE TABLE parcels (order_id int UNIQUE REFERENCES orders)",
    );
    let day = |id: usize| {
        [
            format!("INSERT INTO parcels (order_id) VALUES ({id})"),
            format!(
                "INSERT INTO orders DEFAULT VALUES RETURNING id; SELECT FROM orders WHERE id = {}",
                100 + id
            ),
        ]
    };
    let import = importing(log_of((1..9).flat_map(day)))
        .arg("-d")
        .arg(db.conninfo())
        .run();
    run_plan(&import, &db, "-t 200 --random-seed=1");
    assert!(db.count("SELECT count(*) FROM parcels") > 60);
}
