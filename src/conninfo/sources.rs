//! Where settings come from, and which source wins.

use bstr::ByteSlice;

use super::keywords::KEYWORDS;
use super::options::Options;
use super::{Environment, Target, keyword_string, service_file, uri};

/// From the strongest source to the weakest: connection string, `-h -p -U`, service, variables.
pub fn gather(target: &Target, environment: &Environment) -> Result<Options, String> {
    let variable = |name| environment.get(name).filter(|value| !value.is_empty());
    // Unlike libpq's, pgbench's default database does not follow -U.
    let dbname = match &target.dbname {
        Some(dbname) => dbname.as_bytes(),
        None => match variable("PGDATABASE").or(variable("PGUSER")) {
            Some(name) => name,
            None => environment.user()?,
        },
    };
    let mut options = Options::default();
    if uri::is_uri(dbname) {
        options = uri::parse(dbname)?;
    } else if dbname.contains(&b'=') {
        options = keyword_string::parse(dbname)?;
    } else if !dbname.is_empty() {
        options.fill("dbname", dbname);
    }
    let flags = [
        ("host", target.host.as_ref().map(String::as_bytes)),
        ("port", target.port.as_ref().map(String::as_bytes)),
        ("user", target.user.as_ref().map(|user| user.as_slice())),
    ];
    for (keyword, value) in flags {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            options.fill(keyword, value);
        }
    }
    if let Some(service) = options.raw("service").or(environment.get("PGSERVICE")) {
        let service = service.to_vec();
        service_file::apply(&service, environment, &mut options)?;
    }
    for &(keyword, variable) in KEYWORDS {
        if let Some(value) = variable.and_then(|name| environment.get(name)) {
            options.fill(keyword, value);
        }
    }
    if let Some([b'1', ..]) = environment.get("PGREQUIRESSL") {
        options.fill("sslmode", b"require");
    }
    Ok(options)
}
