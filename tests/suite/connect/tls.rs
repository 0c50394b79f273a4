//! Every `sslmode`, and certificates on both sides.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use openssl::pkey::PKey;
use openssl::ssl::NameType;
use openssl::symm::Cipher;

use super::certificates::{Identity, Kind};
use super::*;

const ENCRYPTED: Outcome = Ok("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
const PLAIN: Outcome = Ok("SELECT NOT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()");

static AUTHORITY: LazyLock<Identity> =
    LazyLock::new(|| Identity::new("root", Kind::Authority, None));
static STRANGER: LazyLock<Identity> =
    LazyLock::new(|| Identity::new("stranger", Kind::Plain, None));
static CLIENT: LazyLock<Identity> =
    LazyLock::new(|| Identity::new("certified", Kind::Plain, Some(&AUTHORITY)));

/// With one salt in 256, a wrong pass phrase leaves valid padding and so gives another error.
static LOCKED_KEY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let lock = || {
        CLIENT
            .key
            .private_key_to_pem_pkcs8_passphrase(Cipher::aes_128_cbc(), b"phrase")
            .unwrap()
    };
    let fails_plainly = |pem: &Vec<u8>| {
        let error = PKey::private_key_from_pem_passphrase(pem, b"wrong").unwrap_err();
        error.errors()[0].reason() == Some("bad decrypt")
    };
    std::iter::repeat_with(lock)
        .take(10)
        .find(fails_plainly)
        .unwrap()
});

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let names = Kind::AlternativeNames(&["localhost", "*.db.test", "127.0.0.1"]);
    let rules = "hostssl all secure 127.0.0.1/32 trust\nhostnossl all insecure 127.0.0.1/32 trust\n\
        hostssl all certified 127.0.0.1/32 cert\nhost all salted 127.0.0.1/32 scram-sha-256\n\
        host all postgres 127.0.0.1/32 trust";
    let server = serving(
        Server::builder(),
        &Identity::new("common.test", names, Some(&AUTHORITY)),
    );
    let server = server
        .file("root.crt", AUTHORITY.pem())
        .set("ssl_ca_file", "root.crt");
    let server = server.hba(rules).start();
    server.query(
        "CREATE USER secure; CREATE USER insecure; CREATE USER certified;
         SET password_encryption = 'scram-sha-256'; CREATE USER salted PASSWORD 'secret';",
    );
    server
});

fn serving(server: ServerBuilder, identity: &Identity) -> ServerBuilder {
    let server = server.set("ssl", "on").file("server.crt", identity.pem());
    server.file("server.key", identity.key_pem())
}

fn with_files(command: Cmd) -> Cmd {
    let command = command
        .file("root.crt", AUTHORITY.pem())
        .file("stranger.crt", STRANGER.pem())
        .file("stranger.key", STRANGER.key_pem())
        .file("client.crt", CLIENT.pem())
        .file("client.key", CLIENT.key_pem())
        .file("client.der", CLIENT.key.private_key_to_der().unwrap())
        .file("locked.key", &*LOCKED_KEY)
        .file("public.key", CLIENT.key_pem())
        .file("junk", "junk");
    let public = command.dir().join("public.key");
    fs::set_permissions(public, Permissions::from_mode(0o644)).unwrap();
    command
}

#[track_caller]
fn expect_with(common: &str, cases: &[(&str, Outcome)]) {
    for &(settings, outcome) in cases {
        let settings = format!("{common} {settings}");
        expect(outcome, |command| {
            with_files(command).on(&SERVER.tcp()).arg(&settings)
        });
    }
}

#[test]
fn each_mode_falls_back_as_far_as_it_may() {
    let cases = [
        ("sslmode=disable", PLAIN),
        ("sslmode=allow", PLAIN),
        ("sslmode=prefer", ENCRYPTED),
        ("sslmode=require", ENCRYPTED),
        ("sslmode=allow user=secure", ENCRYPTED),
        ("sslmode=prefer user=insecure", PLAIN),
        ("sslmode=prefer sslrootcert=stranger.crt", PLAIN),
        ("sslmode=disable user=secure", Err("no encryption")),
        ("sslmode=require user=insecure", Err("SSL encryption")),
        (
            "sslmode=prefer user=nobody",
            Err("SSL encryption\nconnection to server"),
        ),
        ("sslmode=prefer dbname=none", Err("does not exist")),
    ];
    expect_with("", &cases);
    expect_each(&*SERVER, &[("sslmode=verify-full", PLAIN)]);
}

#[test]
fn a_server_without_tls_is_refused_where_tls_is_required() {
    let cases = [
        ("sslmode=prefer", PLAIN),
        (
            "sslmode=require",
            Err("server does not support SSL, but SSL was required"),
        ),
        ("sslmode=allow user=nobody", Err("does not exist")),
        (
            "sslcertmode=require",
            Err("server did not request an SSL certificate"),
        ),
    ];
    expect_each(&Database::empty().tcp(), &cases);
}

#[test]
fn the_servers_certificate_is_verified() {
    let cases = [
        ("sslmode=verify-ca host=other.test", ENCRYPTED),
        ("host=localhost", ENCRYPTED),
        ("host=127.0.0.1", ENCRYPTED),
        ("host=One.DB.test", ENCRYPTED),
        (
            "host=a.b.db.test",
            Err("\"localhost\" (and 2 other names) does not match"),
        ),
        ("host=common.test", Err("does not match host name")),
        ("host=127.0.0.2", Err("does not match host name")),
        ("host=''", Err("host name must be specified")),
        ("sslrootcert=stranger.crt", Err("certificate verify failed")),
        (
            "sslrootcert=stranger.crt sslmode=require",
            Err("certificate verify failed"),
        ),
        ("sslrootcert=system", Err("certificate verify failed")),
        (
            "sslrootcert=junk",
            Err("could not read root certificate file"),
        ),
        (
            "sslrootcert=''",
            Err("/.postgresql/root.crt\" does not exist"),
        ),
    ];
    expect_with(
        "hostaddr=127.0.0.1 sslmode=verify-full sslrootcert=root.crt",
        &cases,
    );
}

#[test]
fn a_self_signed_v1_certificate_is_its_own_root() {
    let identity = Identity::new("localhost", Kind::Plain, None);
    let server = serving(Server::builder(), &identity).start();
    let cases = [
        ("sslmode=verify-full host=localhost", ENCRYPTED),
        (
            "sslmode=verify-full",
            Err("certificate for \"localhost\" does not match"),
        ),
        (
            "sslcertmode=require",
            Err("server did not request an SSL certificate"),
        ),
    ];
    for (settings, outcome) in cases {
        expect(outcome, |command| {
            let command = command.file(".postgresql/root.crt", identity.pem());
            command.on(&server.tcp()).arg(settings)
        });
    }
}

#[test]
fn a_revoked_certificate_is_refused() {
    let identity = Identity::new("localhost", Kind::Plain, Some(&AUTHORITY));
    let server = serving(Server::builder(), &identity).start();
    let hashed = format!("lists/{:08x}.r0", AUTHORITY.certificate.subject_name_hash());
    let refused = Err("certificate verify failed");
    let cases = [
        (".postgresql/root.crl", "", &identity, refused),
        ("list", "sslcrl=list", &identity, refused),
        ("list", "sslcrl=list", &CLIENT, ENCRYPTED),
        (&hashed, "sslcrldir=lists", &identity, refused),
        (&hashed, "sslcrldir=lists", &CLIENT, ENCRYPTED),
    ];
    for (file, settings, revoked, outcome) in cases {
        expect(outcome, |command| {
            let command = with_files(command).file(file, AUTHORITY.revoke(revoked).unwrap());
            command
                .on(&server.tcp())
                .arg(format!("sslmode=verify-ca sslrootcert=root.crt {settings}"))
        });
    }
}

#[test]
fn a_client_certificate_logs_in() {
    let cases = [
        ("sslcertmode=require", ENCRYPTED),
        ("sslkey=client.der", ENCRYPTED),
        ("sslkey=locked.key sslpassword=phrase", ENCRYPTED),
        (
            "sslcertmode=disable",
            Err("requires a valid client certificate"),
        ),
        (
            "sslcertmode=require sslcert=none user=secure",
            Err("without a valid SSL certificate"),
        ),
        (
            "sslkey=none",
            Err("certificate present, but not private key file"),
        ),
        ("sslkey=.", Err("is not a regular file")),
        ("sslkey=public.key", Err("has group or world access")),
        ("sslkey=stranger.key", Err("key values mismatch")),
        (
            "sslkey=locked.key sslpassword=wrong",
            Err("could not load private key file"),
        ),
        ("sslcert=junk", Err("could not read certificate file")),
    ];
    expect_with(
        "user=certified sslmode=require sslcert=client.crt sslkey=client.key",
        &cases,
    );
}

#[test]
fn scram_binds_the_channel() {
    let cases = [
        ("channel_binding=require", ENCRYPTED),
        (
            "channel_binding=require ssl_max_protocol_version=tlsv1.2",
            ENCRYPTED,
        ),
        ("channel_binding=disable", ENCRYPTED),
        ("password=wrong", Err("password authentication failed")),
    ];
    expect_with("user=salted password=secret", &cases);
}

#[test]
fn direct_negotiation_and_protocol_versions() {
    let Some(server) = Server::builder_for(Version::Pg18) else {
        return;
    };
    let server = serving(server, &STRANGER)
        .set("ssl_min_protocol_version", "TLSv1.3")
        .start();
    let cases = [
        ("sslmode=require sslnegotiation=direct", ENCRYPTED),
        (
            "sslmode=require ssl_max_protocol_version=TLSv1.2",
            Err("between TLSv1.2 and TLSv1.2"),
        ),
    ];
    expect_each(&server.tcp(), &cases);
}

#[test]
fn large_messages_pass_both_ways() {
    let sql = format!("SELECT repeat('{}', 4);", "x".repeat(1 << 20));
    one_query(rbench(), &sql).on(&SERVER.tcp()).run().succeeds();
}

#[test]
fn session_keys_can_be_logged() {
    let command = one_query(rbench(), "SELECT 1").on(&SERVER.tcp());
    let output = command.arg("sslkeylogfile=keys").run();
    assert!(output.succeeds().file("keys").contains("CLIENT_"));
}

#[test]
fn the_host_name_is_indicated_unless_it_is_an_address() {
    let cases = [
        ("host=db.test", Some("db.test")),
        ("host=db.test sslsni=0", None),
        ("host=127.0.0.1", None),
    ];
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let acceptor = Certificate::self_signed().acceptor();
    for (settings, name) in cases {
        let direct = "hostaddr=127.0.0.1 sslmode=require sslnegotiation=direct";
        let running = rbench()
            .arg(format!("{direct} port={port} {settings}"))
            .spawn();
        let stream = acceptor.accept(listener.accept().unwrap().0).unwrap();
        assert_eq!(stream.ssl().servername(NameType::HOST_NAME), name);
        running
            .wait()
            .exits(1)
            .stderr_has("without ALPN protocol negotiation");
    }
}

#[test]
fn a_revocation_file_without_a_list_does_not_pass_for_one() {
    let cases = [
        ("sslcrl=stranger.crt", Err("certificate verify failed")),
        ("sslcrl=junk", ENCRYPTED),
    ];
    expect_with("sslmode=verify-ca sslrootcert=root.crt", &cases);
}

#[test]
fn each_connection_gets_the_certificates_that_the_files_have_then() {
    let renewed = Identity::new("renewed", Kind::Plain, Some(&AUTHORITY));
    let run = |script: &str| {
        like_pgbench(script, |command| {
            let command = with_files(command)
                .file("new.crt", renewed.pem())
                .file("new.key", renewed.key_pem());
            command
                .on(&SERVER.tcp())
                .words("-C -t 2")
                .arg("sslmode=verify-ca sslrootcert=root.crt sslcert=client.crt sslkey=client.key")
        })
    };
    let renew = "SELECT client_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid() \\gset\n\
        \\shell echo :client_dn >> names; cp new.crt client.crt; cp new.key client.key";
    assert_eq!(
        run(renew).succeeds().file("names"),
        "/CN=certified\n/CN=renewed\n"
    );
    let distrust = run("SELECT 1;\n\\shell cp stranger.crt root.crt");
    distrust.exits(2).stderr_has("certificate verify failed");
}

#[test]
fn one_prompt_unlocks_the_key_for_every_connection() {
    let run = |typed: &str, settings: &str| {
        let command = with_files(one_query(rbench(), "SELECT 1")).on(&SERVER.tcp());
        let settings = format!("sslcert=client.crt sslkey=locked.key {settings}");
        command.words("-C -c 2").arg(settings).stdin(typed).run()
    };
    let output = run("phrase\n", "user=certified");
    assert_eq!(output.succeeds().stderr, "Enter PEM pass phrase:\n");
    run("wrong\n", "sslmode=require")
        .exits(1)
        .stderr_has("could not load private key file");
    run("", "sslmode=prefer").succeeds();
}

#[test]
fn one_servers_verified_certificate_does_not_vouch_for_anothers() {
    let impostor = Identity::new("common.test", Kind::Plain, None);
    let other = serving(Server::builder(), &impostor).start();
    // The first host is verified, and then passed over as no standby.
    let settings = format!(
        "host=127.0.0.1,127.0.0.1 port={},{} target_session_attrs=standby",
        SERVER.port(),
        other.port()
    );
    expect_with(
        "sslmode=verify-ca sslrootcert=root.crt",
        &[(&settings, Err("certificate verify failed"))],
    );
}
