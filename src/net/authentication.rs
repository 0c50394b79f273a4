//! Answering the server's requests for proof, within what the settings allow.

use std::task::Waker;

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::ssl::SslRef;
use postgres_protocol::authentication::md5_hash;

use super::error::{FailureKind, Fault, Next};
use super::scram_keys::Derivation;
use super::{Connector, tls};
use crate::conninfo::{AuthMethod, Preference, Secret};
use crate::wire::scram::{self, Binding, Exchange};
use crate::wire::startup::{self, AuthRequest};

const OAUTH_MECHANISM: &str = "OAUTHBEARER";

/// The connection on which the user is authenticated.
pub struct Channel<'a> {
    pub connector: &'a Connector,
    pub host: usize,
    pub tls: Option<&'a SslRef>,
    pub certificate_requested: bool,
}

#[derive(Default)]
pub struct Authentication {
    state: State,
    is_bound: bool,
}

#[derive(Default)]
enum State {
    #[default]
    Unchallenged,
    AwaitingChallenge(Exchange),
    Deriving(Exchange, Derivation),
    AwaitingSignature(Exchange),
    Answered(AuthMethod),
}

fn refusal(text: impl Into<String>) -> Fault {
    Fault::new(FailureKind::Authentication, text.into())
}

fn unsupported(method: &str) -> Fault {
    refusal(format!(
        "server requested {method} authentication, which rbench does not support"
    ))
}

impl Channel<'_> {
    fn password(&self) -> Result<&Secret, Fault> {
        let missing = || refusal("fe_sendauth: no password supplied").then(Next::Password);
        self.connector.password(self.host).ok_or_else(missing)
    }

    /// Fails unless `require_auth` allows one of `methods`.
    fn require(&self, methods: &[AuthMethod], offence: &str) -> Result<(), Fault> {
        match &self.connector.settings.require_auth {
            Some(rule) if !methods.iter().any(|&method| rule.allows(method)) => {
                Err(refusal(format!(
                    "authentication method requirement \"{}\" failed: server {offence}",
                    rule.text
                )))
            }
            _ => Ok(()),
        }
    }

    fn requires_binding(&self) -> bool {
        self.connector.settings.channel_binding == Preference::Require
    }

    /// Checks a method that cannot bind the channel, before any password is sent.
    fn permit_unbound(&self, methods: &[AuthMethod], request: &str) -> Result<(), Fault> {
        self.require(methods, &format!("requested {request}"))?;
        match self.requires_binding() {
            true => Err(refusal(
                "channel binding required but not supported by server's authentication request",
            )),
            false => Ok(()),
        }
    }
}

impl Authentication {
    /// Appends the answer to `out`, unless it has to wait for [`Self::resume`].
    pub fn answer(
        &mut self,
        request: AuthRequest,
        channel: &Channel,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let settings = &channel.connector.settings;
        self.state = match (request, std::mem::take(&mut self.state)) {
            (AuthRequest::Ok, state) => {
                self.state = state;
                return self.check_acceptance(channel);
            }
            (AuthRequest::Cleartext, _) => {
                channel.permit_unbound(&[AuthMethod::Password], "a cleartext password")?;
                startup::password(out, channel.password()?.expose());
                State::Answered(AuthMethod::Password)
            }
            (AuthRequest::Md5 { salt }, _) => {
                channel.permit_unbound(&[AuthMethod::Md5], "a hashed password")?;
                let hash = md5_hash(&settings.user, channel.password()?.expose(), salt);
                startup::password(out, hash.as_bytes());
                State::Answered(AuthMethod::Md5)
            }
            (AuthRequest::Sasl { mechanisms }, State::Unchallenged) => {
                State::AwaitingChallenge(self.start_scram(&mechanisms, channel, out)?)
            }
            (AuthRequest::Sasl { .. }, _) => {
                return Err(Fault::other("duplicate SASL authentication request"));
            }
            (AuthRequest::SaslContinue(data), State::AwaitingChallenge(mut exchange)) => {
                let challenge = exchange.read_challenge(data).map_err(Fault::other)?;
                if let Some(keys) = &settings.scram_keys {
                    startup::sasl_response(out, &exchange.prove(keys));
                    State::AwaitingSignature(exchange)
                } else {
                    let keys = channel
                        .connector
                        .derive_keys(channel.password()?, challenge);
                    State::Deriving(exchange, keys)
                }
            }
            (AuthRequest::SaslFinal(data), State::AwaitingSignature(exchange)) => {
                exchange.verify(data).map_err(refusal)?;
                State::Answered(AuthMethod::Scram)
            }
            (AuthRequest::SaslContinue(_) | AuthRequest::SaslFinal(_), State::Unchallenged) => {
                return Err(Fault::other(
                    "fe_sendauth: invalid authentication request from server: AUTH_REQ_SASL_CONT without AUTH_REQ_SASL",
                ));
            }
            (AuthRequest::SaslContinue(_) | AuthRequest::SaslFinal(_), _) => {
                return Err(Fault::other("invalid SCRAM exchange state"));
            }
            (AuthRequest::Gss, _) => {
                channel.permit_unbound(&[AuthMethod::Gss], "GSSAPI authentication")?;
                return Err(unsupported("GSSAPI"));
            }
            (AuthRequest::Sspi, _) => {
                channel.permit_unbound(&[AuthMethod::Sspi], "SSPI authentication")?;
                return Err(unsupported("SSPI"));
            }
            (AuthRequest::Other(code), _) => {
                channel.permit_unbound(&[], "an unknown authentication type")?;
                return Err(refusal(format!(
                    "authentication method {code} not supported"
                )));
            }
        };
        Ok(())
    }

    /// Appends the SCRAM proof if its keys have been derived. Returns false while they have not.
    pub fn resume(&mut self, waker: &Waker, out: &mut Vec<u8>) -> Result<bool, Fault> {
        self.state = match std::mem::take(&mut self.state) {
            State::Deriving(mut exchange, derivation) => match derivation.poll(waker) {
                Some(Ok(keys)) => {
                    startup::sasl_response(out, &exchange.prove(keys));
                    State::AwaitingSignature(exchange)
                }
                Some(Err(text)) => return Err(Fault::other(text.as_str())),
                None => State::Deriving(exchange, derivation),
            },
            other => other,
        };
        Ok(!matches!(self.state, State::Deriving(..)))
    }

    /// Whether the server had only hashes to compare after the last answer, which takes no time.
    pub fn was_checked_by_hash(&self) -> bool {
        matches!(
            self.state,
            State::Answered(AuthMethod::Md5 | AuthMethod::Scram)
        )
    }

    fn start_scram(
        &mut self,
        offered: &[&[u8]],
        channel: &Channel,
        out: &mut Vec<u8>,
    ) -> Result<Exchange, Fault> {
        let settings = &channel.connector.settings;
        let offers = |mechanism: &str| offered.contains(&mechanism.as_bytes());
        let sasl = [AuthMethod::Scram, AuthMethod::OAuth];
        channel.require(&sasl, "requested SASL authentication")?;
        if channel.tls.is_none() && channel.requires_binding() {
            return Err(refusal("channel binding required, but SSL not in use"));
        }
        if channel.tls.is_none() && offers(scram::MECHANISM_WITH_BINDING) {
            return Err(refusal(
                "server offered SCRAM-SHA-256-PLUS authentication over a non-SSL connection",
            ));
        }
        let bindable = channel
            .tls
            .filter(|_| settings.channel_binding != Preference::Disable);
        let (mechanism, binding) = match bindable {
            Some(ssl) if offers(scram::MECHANISM_WITH_BINDING) => {
                let digest = tls::certificate_digest(ssl).map_err(Fault::other)?;
                self.is_bound = true;
                (
                    scram::MECHANISM_WITH_BINDING,
                    Binding::CertificateDigest(digest),
                )
            }
            Some(_) if offers(scram::MECHANISM) => (scram::MECHANISM, Binding::NotOffered),
            None if offers(scram::MECHANISM) => (scram::MECHANISM, Binding::Unwanted),
            _ if offers(OAUTH_MECHANISM) => return Err(unsupported("OAuth")),
            _ => {
                return Err(refusal(
                    "none of the server's SASL authentication mechanisms are supported",
                ));
            }
        };
        if settings.require_auth.is_some() {
            let offence = format!("requested {mechanism} authentication");
            channel.require(&[AuthMethod::Scram], &offence)?;
        }
        if channel.requires_binding() && !self.is_bound {
            return Err(refusal(
                "channel binding is required, but server did not offer an authentication method that supports channel binding",
            ));
        }
        if settings.scram_keys.is_none() {
            channel.password()?;
        }
        let nonce = BASE64_STANDARD.encode(rand::random::<[u8; 18]>());
        let (exchange, first) = Exchange::start("", &nonce, binding);
        startup::sasl_initial_response(out, mechanism, &first);
        Ok(exchange)
    }

    /// A server may not let the user in on less than the settings demand.
    fn check_acceptance(&self, channel: &Channel) -> Result<(), Fault> {
        if channel.connector.settings.tls.certificate_mode == Preference::Require {
            if !channel.certificate_requested {
                return Err(refusal("server did not request an SSL certificate"));
            }
            if channel.tls.and_then(SslRef::certificate).is_none() {
                return Err(refusal(
                    "server accepted connection without a valid SSL certificate",
                ));
            }
        }
        if !matches!(self.state, State::Answered(_)) {
            channel.require(&[AuthMethod::None], "did not complete authentication")?;
        }
        let is_bound = self.is_bound && matches!(self.state, State::Answered(AuthMethod::Scram));
        if channel.requires_binding() && !is_bound {
            return Err(refusal(
                "channel binding required, but server authenticated client without channel binding",
            ));
        }
        Ok(())
    }
}
