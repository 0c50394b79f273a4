//! Agreeing with the server on how the connection is encrypted.

use bstr::BString;
use bytes::Buf;
use openssl::ssl::SslStream;

use super::channel::Channel;
use super::config::Config;
use super::endpoint::Endpoint;
use super::error::{Fault, Next};
use super::phases::{Phase, Stopwatch};
use super::{dial, tls};
use crate::conninfo::SslMode;
use crate::wire::startup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encryption {
    Plain,
    Tls,
}

impl Encryption {
    /// What the settings allow, in the order of trying.
    pub fn choices(config: &Config, endpoint: &Endpoint) -> &'static [Encryption] {
        use Encryption::{Plain, Tls};
        match config.settings.tls.mode {
            _ if endpoint.address.is_unix() => &[Plain],
            SslMode::Disable => &[Plain],
            SslMode::Allow => &[Plain, Tls],
            SslMode::Prefer => &[Tls, Plain],
            _ => &[Tls],
        }
    }
}

/// Connects, and sends `packet` under the first of `methods` that the server does not decline.
/// That method is then the first.
pub async fn open(
    config: &Config,
    endpoint: &Endpoint,
    methods: &mut &[Encryption],
    packet: &[u8],
    stopwatch: &mut Stopwatch,
    notices: &mut Vec<BString>,
) -> Result<Channel, Fault> {
    let is_direct = config.settings.tls.direct;
    let opening = |method| match method {
        Encryption::Plain => packet,
        Encryption::Tls if is_direct => &[],
        Encryption::Tls => startup::SSL_REQUEST,
    };
    let mut channel = dial::dial(config, endpoint, opening(methods[0]), stopwatch).await?;
    while methods[0] != Encryption::Plain {
        if is_direct || is_accepted(&mut channel).await? {
            stopwatch.count_as(Phase::Tls);
            // Boxed, so that connections without TLS do not carry its state.
            Box::pin(start_tls(&mut channel, config, endpoint, notices)).await?;
            stopwatch.begin(Phase::Authentication);
            channel.send(packet).await?;
            return Ok(channel);
        }
        if methods.len() == 1 {
            let text = "server does not support SSL, but SSL was required";
            return Err(Fault::other(text));
        }
        *methods = &methods[1..];
        stopwatch.begin(Phase::Socket);
        channel.send(opening(methods[0])).await?;
    }
    stopwatch.count_as(Phase::Authentication);
    Ok(channel)
}

/// Reads the answer to a request for encryption.
async fn is_accepted(channel: &mut Channel) -> Result<bool, Fault> {
    channel.receive().await?;
    let text = match channel.inbox.get_u8() {
        b'N' => return Ok(false),
        b'S' if channel.inbox.is_empty() => return Ok(true),
        b'S' => "received unencrypted data after SSL response".into(),
        // The text is not shown: nothing proves that it comes from the server.
        b'E' => "server sent an error response during SSL exchange".into(),
        other => {
            let other = other.escape_ascii();
            format!("received invalid response to SSL negotiation: {other}")
        }
    };
    Err(Fault::other(text))
}

async fn start_tls(
    channel: &mut Channel,
    config: &Config,
    endpoint: &Endpoint,
    notices: &mut Vec<BString>,
) -> Result<(), Fault> {
    let settings = &config.settings.tls;
    let host = &config.settings.hosts[endpoint.host].name;
    let context = config.credentials.tls(settings);
    let context = context.wait().await.as_ref().map_err(Fault::clone)?;
    let handshake = async {
        let session = context.session(host).map_err(Fault::other)?;
        let stream = SslStream::new(session, channel.io.stream.descriptor());
        let mut stream = Box::new(stream.map_err(|error| Fault::other(error.to_string()))?);
        let requested = &mut channel.certificate_requested;
        while let Some(interest) = tls::advance(&mut stream, settings, requested)? {
            channel
                .io
                .ready(interest)
                .await
                .map_err(Fault::unwatchable)?;
        }
        tls::check_server(stream.ssl(), settings, host).map_err(Fault::other)?;
        channel.io.stream.tls = Some(stream);
        Ok(())
    };
    let outcome: Result<(), Fault> = handshake.await;
    notices.extend(context.take_warnings());
    outcome.map_err(|fault| fault.then(Next::Encryption))
}
