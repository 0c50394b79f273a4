//! Results as JSON, checked against the published schemas whenever a test reads one.

use serde_json::Value;

use super::Output;

impl Output {
    /// The result in `name`, or on stdout for `-`.
    #[track_caller]
    pub fn result(&self, name: &str) -> Value {
        let text = if name == "-" {
            self.stdout.clone()
        } else {
            self.file(name)
        };
        let json = serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}\n{self}"));
        check_schema(&json, "result.schema.json");
        json
    }
}

/// Also fails for a field that the schema does not describe, though readers must allow those.
#[track_caller]
pub fn check_schema(json: &Value, name: &str) {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/schema");
    let mut compiler = boon::Compiler::new();
    for file in std::fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let mut schema = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
        close_objects(&mut schema);
        compiler
            .add_resource(&format!("file:///{}", file.file_name().display()), schema)
            .unwrap();
    }
    let mut schemas = boon::Schemas::new();
    let schema = compiler
        .compile(&format!("file:///{name}"), &mut schemas)
        .unwrap();
    if let Err(error) = schemas.validate(json, schema) {
        panic!("{error:#}");
    }
}

fn close_objects(schema: &mut Value) {
    if let Value::Object(fields) = schema {
        fields.values_mut().for_each(close_objects);
        if fields.contains_key("properties") {
            fields.entry("additionalProperties").or_insert(false.into());
        }
    }
}

/// The number at a dotted path such as `latency_ms.p99` or `series.0.tps`.
#[track_caller]
pub fn number_at(json: &Value, path: &str) -> f64 {
    let found = json.pointer(&format!("/{}", path.replace('.', "/")));
    found
        .and_then(Value::as_f64)
        .unwrap_or_else(|| panic!("{path} is {found:?}"))
}

pub fn warning_codes(json: &Value) -> Vec<&str> {
    let warnings = json["warnings"].as_array().unwrap().iter();
    warnings
        .map(|warning| warning["code"].as_str().unwrap())
        .collect()
}

/// Files of earlier releases. Add fixtures for a new format; never change these.
pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// Later releases may add fields, but lose or alter none.
#[track_caller]
pub fn assert_kept(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old) in old {
                let path = format!("{path}.{key}");
                let new = new.get(key).unwrap_or_else(|| panic!("{path} is lost"));
                assert_kept(old, new, &path);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_kept(old, new, &format!("{path}.{index}"));
            }
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}
