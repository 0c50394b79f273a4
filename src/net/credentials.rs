//! Passwords, SCRAM keys and certificates: worked out once, and again when their files change.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;

use super::background::{Cache, Shared, spawn_cpu, spawn_io};
use super::error::{Fault, Prompt};
use super::tls::{Passphrase, TlsContext};
use crate::conninfo::{RootCertificates, Secret, Settings, TlsSettings};
use crate::wire::scram::{Challenge, Keys};

/// Differs once a file was written or replaced. `None` stands for a file that is not there.
type FileVersion = Option<(u64, u64, i64, i64)>;

fn version(path: Option<&Path>) -> FileVersion {
    let file = path?.metadata().ok()?;
    Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

pub struct Credentials {
    typed_password: OnceLock<Option<Secret>>,
    typed_passphrase: OnceLock<Option<Secret>>,
    scram_keys: Option<Cache<(Secret, Challenge), Result<Keys, String>>>,
    tls: Cache<([FileVersion; 5], Passphrase), Result<TlsContext, Fault>>,
}

impl Credentials {
    pub fn new(may_prompt: bool, caches_scram_keys: bool) -> Credentials {
        let unanswered = || match may_prompt {
            true => OnceLock::new(),
            false => OnceLock::from(None),
        };
        Credentials {
            typed_password: unanswered(),
            typed_passphrase: unanswered(),
            scram_keys: caches_scram_keys.then(Cache::new),
            tls: Cache::new(),
        }
    }

    /// What the user typed. It is unset until the user was asked.
    pub fn answer(&self, prompt: Prompt) -> &OnceLock<Option<Secret>> {
        match prompt {
            Prompt::Password => &self.typed_password,
            Prompt::Passphrase => &self.typed_passphrase,
        }
    }

    pub fn password(&self, settings: &Settings, host: usize) -> Option<Secret> {
        let given = settings.hosts[host].password.clone();
        given.or_else(|| self.typed_password.get()?.clone())
    }

    pub fn scram_keys(
        &self,
        password: Secret,
        challenge: Challenge,
    ) -> Shared<Result<Keys, String>> {
        let derive = |(password, challenge): (Secret, Challenge)| {
            spawn_cpu(move || Keys::derive(password.expose(), &challenge))
        };
        match &self.scram_keys {
            Some(cache) => cache.get((password, challenge), |key| derive(key.clone())),
            None => derive((password, challenge)),
        }
    }

    pub fn tls(&self, settings: &TlsSettings) -> Shared<Result<TlsContext, Fault>> {
        let roots = match &settings.roots {
            RootCertificates::File(path) => Some(path.as_path()),
            _ => None,
        };
        let files = [
            roots,
            settings.revocation_file.as_deref(),
            settings.revocation_directory.as_deref(),
            settings.certificate.as_deref(),
            settings.key.as_deref(),
        ];
        let passphrase = match (&settings.key_password, self.typed_passphrase.get()) {
            (Some(secret), _) | (None, Some(Some(secret))) => Passphrase::Given(secret.clone()),
            (None, Some(None)) => Passphrase::Unavailable,
            (None, None) => Passphrase::NotYetAsked,
        };
        self.tls
            .get((files.map(version), passphrase), |(_, passphrase)| {
                let (settings, passphrase) = (settings.clone(), passphrase.clone());
                spawn_io(move || TlsContext::new(&settings, &passphrase))
            })
    }
}
