//! libpq's keywords, and their values as gathered from every source.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::{Environment, Target, keyword_string, path_from, service_file, uri};

/// Every keyword of libpq 18, with the variable that sets it.
const KEYWORDS: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", Some("PGCLIENTENCODING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssdelegation", Some("PGGSSDELEGATION")),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("gsslib", Some("PGGSSLIB")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("krbsrvname", Some("PGKRBSRVNAME")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("max_protocol_version", Some("PGMAXPROTOCOLVERSION")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_issuer", None),
    ("oauth_scope", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("scram_client_key", None),
    ("scram_server_key", None),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcompression", Some("PGSSLCOMPRESSION")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslkeylogfile", None),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

pub const SECRET_KEYWORDS: [&str; 5] = [
    "password",
    "sslpassword",
    "oauth_client_secret",
    "scram_client_key",
    "scram_server_key",
];

pub fn keyword(name: &[u8]) -> Option<&'static str> {
    let mut names = KEYWORDS.iter().map(|&(keyword, _)| keyword);
    names.find(|keyword| keyword.as_bytes() == name)
}

pub fn is_secret(name: &[u8]) -> bool {
    keyword(name).is_some_and(|keyword| SECRET_KEYWORDS.contains(&keyword))
}

/// Values by keyword. An empty value is set: it keeps weaker sources out.
#[derive(Default)]
pub struct Options(BTreeMap<&'static str, Vec<u8>>);

impl Options {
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

    /// Sets or replaces a value. Returns false if `name` is no keyword.
    pub fn set(&mut self, name: &[u8], value: &[u8]) -> bool {
        let (keyword, value): (_, &[u8]) = match (name, value) {
            (b"requiressl", [b'1', ..]) => (Some("sslmode"), b"require"),
            (b"requiressl", _) => (Some("sslmode"), b"prefer"),
            _ => (keyword(name), value),
        };
        let stored = keyword.map(|keyword| self.0.insert(keyword, value.into()));
        stored.is_some()
    }

    /// Sets a value unless a stronger source has.
    pub fn fill(&mut self, keyword: &'static str, value: &[u8]) {
        self.0.entry(keyword).or_insert_with(|| value.into());
    }

    pub fn raw(&self, name: &str) -> Option<&[u8]> {
        debug_assert!(keyword(name.as_bytes()).is_some(), "no keyword: {name}");
        self.0.get(name).map(Vec::as_slice)
    }

    /// The value, unless it is empty.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.raw(name).filter(|value| !value.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(path_from)
    }

    pub fn integer(&self, name: &str) -> Result<Option<i32>, String> {
        let value = self.raw(name);
        value.map(|text| parse_integer(name, text)).transpose()
    }

    /// The meaning of a value that must be one of `choices`.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.raw(name) else {
            return Ok(None);
        };
        match choices.iter().find(|(word, _)| word.as_bytes() == value) {
            Some(&(_, meaning)) => Ok(Some(meaning)),
            None => Err(invalid_value(name, value)),
        }
    }
}

pub fn invalid_value(name: &str, value: &[u8]) -> String {
    format!("invalid {name} value: \"{}\"", value.to_str_lossy())
}

pub fn parse_integer(name: &str, text: &[u8]) -> Result<i32, String> {
    let text = text.to_str_lossy();
    text.trim_ascii()
        .parse()
        .map_err(|_| format!("invalid integer value \"{text}\" for connection option \"{name}\""))
}
